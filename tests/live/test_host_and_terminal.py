"""A hosted session beside the agent's terminals: one process runs it, and no other is signalled."""

import json

import pytest
from lab.agents import Claude, Codex, Lunos, Omp, OpenCode, Pi
from lab.hosted import Hosted
from lab.session import outcome


def test_a_terminal_that_resumes_an_idle_session_has_it(lab):
    agent = Claude(lab)
    session = Hosted.at_rest(agent)
    agent.start("--resume", session.id)
    session.wait_for(pid=agent.pid, evidence="registry")
    assert outcome(lab.run("monitor-rm", "--yes", session.name)) == (3, "refused")
    assert session.send("to the terminal").check().records[0]["via"] == "inbox"
    assert lab.run("pgrep", "-x", "monitor-host").status == 1
    assert outcome(lab.run("monitor-stop", "--kill", session.name)) == (0, "killed")

    # Here the host is still there when the other process has come and gone.
    session.turn("to a host")
    lab.sh(f"sleep 1; cd project; claude -p --resume {session.id} 'behind its back'").check()
    session.turn("to the next host")
    assert "Echo: behind its back" in json.dumps(lab.requests()[-1])


def test_open_switches_panes_and_restores_the_model(lab):
    agent = Claude(lab)
    session = Hosted.at_rest(agent)
    usual = session.record()["model"]
    session.turn("lent", "--model", "claude-haiku-4-5", "--mode", "acceptEdits")
    agent.terminal = lab.terminal("monitor-open", session.name)
    agent.terminal.wait_for("Echo: lent")
    session.wait_for(evidence="registry")
    agent.request_approval("touch asked")
    assert session.record()["model"] == usual

    shell = lab.terminal("bash")
    lab.terminal("tmux", "attach-session", "-t", shell.name, env={"TMUX": None})

    def shown():
        return lab.run("tmux", "list-clients", "-F", "#{client_session}").lines

    lab.until(lambda: shown() == [shell.name])
    shell.type(f"monitor-open {session.name}\r")
    lab.until(lambda: shown() == [agent.terminal.name])


def test_codexs_terminal_gets_none_of_one_prompts_settings(lab):
    agent = Codex(lab)
    session = Hosted.at_rest(agent)
    own = session.record()
    session.turn("lent", "--model", "gpt-5.1", "--mode", "never,danger-full-access")
    session.end_host()
    agent.start("--no-daemon", "resume", session.id)
    session.play("[[run touch confined]]")
    assert (session.record()["model"], session.record()["mode"]) == (own["model"], own["mode"])
    assert not lab.has_file("confined")


@pytest.mark.parametrize("driver", [OpenCode, Omp, Pi])
def test_a_bystander_without_the_bridge_is_never_killed(lab, driver):
    agent = driver(lab).start()
    session = Hosted.at_rest(agent)
    assert outcome(lab.run("monitor-stop", "--kill", session.name)) == (0, "killed")
    assert outcome(lab.run("monitor-stop", "--kill", session.name)) in ((3, "refused"), (0, "idle"))
    assert agent.terminal.running

    # Only omp says which session it has.
    assert outcome(session.send("again")) == ((0, "sent") if driver is Omp else (3, "refused"))


def test_a_session_of_unknown_origin_needs_its_agent_named(lab):
    session = Hosted.at_rest(OpenCode(lab))
    session.end_host()
    Lunos(lab)
    lab.sh("rm -r .local/state/agent-monitor/hosted").check()
    refusal = session.send("lost")
    assert outcome(refusal) == (3, "refused") and "--agent opencode or --agent lunos" in refusal.stderr
    assert outcome(session.send("lost", "--agent", "pi")) == (3, "refused")
    assert session.turn("again", "--agent", "lunos")["text"] == "Echo: again"
    assert session.record()["agent"] == "lunos" and not lab.heard("lost")
