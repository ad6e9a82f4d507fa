"""A headless session's whole life, the same for every agent."""

import pytest

from lab.agents import Claude, Codex, Cursor, Lunos, Omp, OpenCode, Pi
from lab.hosted import Hosted
from lab.session import outcome

# pi asks nothing by itself.
GUARD = """export default (pi) => pi.on("tool_call", async ({ input }, { ui }) =>
  ({ block: !(await ui.confirm("Run", input.command)) }));
"""


def asking_prompt(agent, command):
    return f"[[run {command}]]" if isinstance(agent, Pi) else agent.command_marker(command)


@pytest.mark.parametrize("driver", [Claude, Codex, OpenCode, Lunos, Omp, Pi, Cursor])
def test_from_start_to_deletion(lab, driver):
    agent = driver(lab)
    lab.write(".pi/agent/extensions/guard.ts", GUARD)

    def wait_for_ask(command):
        ask = session.wait_for_ask()
        assert ask["command"] == command or ask["summary"] == f"Run {command}"
        [listed] = lab.run("monitor-ls", "--all").check().records
        assert (listed["id"], listed["agent"], listed["evidence"]) == (session.id, agent.name, "host")
        assert (listed["state"], listed["asks"]) == ("waiting", [ask])

    session = Hosted.start(agent, asking_prompt(agent, "touch first && echo made"))
    wait_for_ask("touch first && echo made")
    assert lab.run("monitor-wait", "--fail-on-ask", session.name).status == 5
    assert not lab.has_file("first")
    assert outcome(lab.sh("monitor-ls --state waiting | monitor-approve")) == (0, "approved")
    reply = lab.run("monitor-wait", "--text", session.name).check().stdout
    assert reply.startswith("Result:") and "made" in reply and lab.has_file("first")

    lab.run("monitor-stop", "--kill", session.name).check()
    session.wait_until_nothing_runs()
    session.wait_for(state="finished", outcome="completed", pid=None, prompts=1)

    # The second process has our hook or bridge in it, which must change nothing.
    agent.set_up()
    assert outcome(session.send(asking_prompt(agent, "touch second"))) == (0, "sent")
    wait_for_ask("touch second")
    assert "touch first" in str(lab.requests()[-1])
    assert outcome(session.send("for later")) == (0, "queued")
    assert lab.run("monitor-rm", "--yes", session.name).status == 3
    lab.run("monitor-stop", session.name).check()
    session.wait_for(state="idle", outcome="interrupted", asks=[], queued=1, parked=True)
    assert not lab.has_file("second") and not lab.heard("for later")
    lab.run("monitor-queue", "--send", session.name).check()
    assert lab.run("monitor-wait", "--text", session.name).check().stdout == "Echo: for later\n"

    lab.run("monitor-stop", "--kill", session.name).check()
    lab.run("monitor-rm", "--yes", session.name).check()
    assert lab.run("monitor-ls", "--all").check().records == []
    session.wait_until_nothing_runs()
