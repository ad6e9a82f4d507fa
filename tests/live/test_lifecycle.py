"""Waiting for, stopping, opening and deleting each agent's sessions in its terminal."""

import json

import pytest

from lab.agents import Claude, Codex, EmbeddedCodex, Omp, OpenCode, Pi
from lab.sandboxed import PROJECT
from lab.session import Session, outcome


def ending(result):
    """A wait's exit status, then the outcome of each result."""
    return (result.status, *(record["outcome"] for record in result.records))


def wait_on(lab, sent, *options):
    return lab.run("monitor-wait", *options, stdin=sent.check().stdout)


def stop(lab, session, *options):
    return outcome(lab.run("monitor-stop", *options, session.name))


def check_waiting(lab, session):
    early = session.send("first")
    [result] = wait_on(lab, early).check().records
    assert result["message"] == early.records[0]["message"]
    assert result["text"] == session.texts("reply")[1]
    assert session.record()["state"] == "idle"

    waiter = lab.spawn("monitor-wait")
    with session.busy(then=session.agent.harmless_marker):
        injected = session.send("by the way", "--inject")
        queued = [session.send(text) for text in ("second", "third")]
        waiter.write("".join(sent.stdout for sent in queued))
        assert ending(wait_on(lab, queued[0], "--timeout", "100ms")) == (124, None)
    assert [waiter.next_record()["text"] for _ in queued] == session.texts("reply")[-2:]
    assert waiter.wait().status == 0
    assert wait_on(lab, injected).check().records[0]["text"] == session.texts("reply")[-3]
    assert wait_on(lab, early, "--text").check().stdout == result["text"] + "\n"

    overtaken = session.send("[[gate never]] overtaken")
    lab.wait_until_heard("overtaken")
    assert ending(wait_on(lab, session.send("urgent", "--now"))) == (0, "completed")
    assert ending(wait_on(lab, overtaken)) == (4, "interrupted")


def check_asks(lab, session):
    agent = session.agent
    agent.request_answer()
    session.wait_for_ask(kind="question")
    assert ending(wait_on(lab, session.send("blue"))) == (0, "completed")

    sent = session.send(agent.command_marker("touch unwanted"))
    waiter = lab.spawn("monitor-wait", session.name)
    asking = wait_on(lab, sent, "--fail-on-ask")
    assert ending(asking) == (5, None)
    ask = session.wait_for_ask()
    assert [one["id"] for one in asking.records[0]["asks"]] == [ask["id"]]
    [receipt] = lab.run("monitor-stop", session.name).check().records
    assert (receipt["result"], receipt["also_decided"]) == ("interrupted", [ask["id"]])
    assert (session.record()["state"], session.record()["asks"]) == ("idle", [])
    assert ending(wait_on(lab, sent)) == (4, "interrupted")
    assert "touch unwanted" in waiter.wait().check().stderr
    agent.terminal.wait_until_gone(agent.approval_text)
    assert not lab.has_file("unwanted")


def check_stopping(lab, session):
    assert stop(lab, session) == (0, "idle")
    session.send("[[gate never]] endless").check()
    lab.wait_until_heard("endless")
    held_back = session.send("held back")
    assert outcome(lab.run("monitor-mark", "--archive", session.name)) == (3, "refused")
    assert outcome(lab.run("monitor-rm", "--yes", session.name)) == (3, "refused")
    assert lab.sh("monitor-ls --state running | monitor-stop").status == 3
    assert session.record()["state"] == "running"
    assert stop(lab, session) == (0, "interrupted")
    assert ending(lab.run("monitor-wait", session.name)) == (3, "interrupted")
    assert ending(wait_on(lab, held_back)) == (3, None)
    lab.run("monitor-mark", "--archive", session.name).check()
    session.wait_for(state="idle", archived=True, queued=1, parked=True)
    assert not lab.heard("held back")


def end_process(lab, session):
    pid = session.record()["pid"]
    if session.agent.name == "codex":
        assert stop(lab, session, "--kill") == (3, "refused")
        assert session.record()["pid"] == pid
        lab.run("tmux", "kill-session", "-t", session.agent.terminal.name).check()
        lab.terminals.remove(session.agent.terminal)
        lab.kill(pid, "TERM")
        lab.until(lambda: lab.sh(f"grep -q '^State:.[^Z]' /proc/{pid}/status").status != 0)
    else:
        assert stop(lab, session, "--kill") == (0, "killed")
        assert session.record()["pid"] is None


@pytest.mark.parametrize("driver", [Claude, Codex, OpenCode, Omp, Pi])
def test_lifecycle(lab, driver):
    session = Session.of(driver(lab).set_up().start())
    check_waiting(lab, session)
    if "approvals" not in driver.lacks:
        check_asks(lab, session)
    check_stopping(lab, session)
    shown = lab.terminal("monitor-open", session.name, hide_tmux=True)
    shown.wait_for("endless")
    lab.run("tmux", "-S", "/run/lab/hidden-terminals", "kill-server").check()
    lab.terminals.remove(shown)
    end_process(lab, session)

    session.agent.terminal = lab.terminal("monitor-open", session.name)
    session.agent.terminal.wait_for("endless")
    session.wait_for(presence="live", cwd=str(PROJECT))
    end_process(lab, session)

    assert outcome(lab.run("monitor-rm", "--yes", session.name)) == (0, "removed")
    assert lab.run("monitor-ls", "--all", "--archived").check().records == []
    assert lab.run("monitor-queue").check().records == []
    log = (lab.home / ".local/state/agent-monitor/audit.jsonl").read_text()
    actions = [(line["action"], line["result"]) for line in map(json.loads, log.splitlines())]
    assert ("stop", "interrupted") in actions and actions[-1] == ("remove", "removed")
    ours = (".local/state/agent-monitor", ".cache/agent-monitor")
    assert lab.run("grep", "-rlE", "hello|overtaken|held back", *ours).stdout == ""


def test_identical_prompts_and_a_dead_drainer(lab):
    session = Session.of(Pi(lab).set_up().start())
    with session.busy():
        sent = [session.send("[[run echo x >> count; wc -l < count]]") for _ in range(3)]
        lab.until(lambda: lab.run("pkill", "-KILL", "monitor-host").status == 0)
        lab.wait_until_ended("monitor-host")
    for number in (3, 1, 2):
        assert wait_on(lab, sent[number - 1], "--text").check().stdout == f"Result: {number}\n"

    failed = wait_on(lab, session.send("[[fail 400]]"))
    assert ending(failed) == (4, "error") and "the turn failed" in failed.stderr

    doomed = session.send("[[gate never]]")
    orphan, discarded = session.send("orphan"), session.send("discarded")
    waiters = [lab.spawn("monitor-wait", *state, session.name) for state in ((), ("--state=idle",))]
    [running] = lab.run("monitor-wait", "--state", "running", session.name).check().records
    assert ending(wait_on(lab, doomed, "--timeout", "500ms")) == (124, None)
    lab.kill(running["pid"])
    assert ending(wait_on(lab, doomed)) == (4, "killed")
    assert ending(wait_on(lab, orphan)) == (4, None)
    assert [ending(waiter.wait()) for waiter in waiters] == [(4, "killed")] * 2
    lab.run("monitor-queue", "--discard", session.name).check()
    assert ending(wait_on(lab, discarded)) == (3, None)


def test_an_agent_stops_itself_only_by_name(lab):
    session = Session.of(Pi(lab).set_up().start())
    piped = session.send("[[run monitor-ls --live | monitor-stop --yes]]")
    assert "skipped" in wait_on(lab, piped, "--text").check().stdout
    named = session.send(f"[[run monitor-stop {session.name}; sleep 60]]")
    assert wait_on(lab, named).status == 4


def test_kill_is_the_remedy_outside_tmux(lab):
    session = Session.of(Claude(lab).set_up().start(hide_tmux=True))
    session.agent.request_approval("touch unwanted")
    session.wait_for_ask()
    assert stop(lab, session) == (0, "interrupted")
    with session.busy():
        for tool in ("monitor-stop", "monitor-open"):
            refusal = lab.run(tool, session.name)
            assert refusal.status == 3 and "--kill" in refusal.stderr
        lab.kill(session.record()["pid"], "STOP")
        assert stop(lab, session, "--kill") == (0, "killed")
        session.wait_for(state="finished", outcome="interrupted")


def test_codex_without_its_daemon(lab):
    session = Session.of(EmbeddedCodex(lab).start())
    with session.busy():
        assert stop(lab, session) == (0, "interrupted")
    assert stop(lab, session, "--kill") == (0, "killed")
    assert session.record()["state"] == "finished"


def test_an_idle_host_is_released(lab):
    agent = Pi(lab).set_up()
    [record] = lab.run("monitor-start", "--agent", "pi", "[[gate never]] endless", cwd=PROJECT).check().records
    session = Session(agent, record)
    assert lab.run("monitor-open", "--print", session.name).status == 3
    assert stop(lab, session) == (0, "interrupted")
    assert lab.run("monitor-send", "--wait", "--text", session.name, "again").stdout == "Echo: again\n"
    assert session.record()["evidence"] == "host"
    assert "pi --session" in lab.run("monitor-open", "--print", session.name).check().stdout
    assert session.record()["pid"] is None
    assert ending(lab.run("monitor-send", "--wait", session.name, "resumed")) == (0, "completed")
    assert stop(lab, session, "--kill") == (0, "killed")
    assert ending(lab.run("monitor-send", "--wait", session.name, "once more")) == (0, "completed")
    assert outcome(lab.run("monitor-rm", "--yes", session.name)) == (0, "removed")
    assert lab.run("monitor-ls", "--all").check().records == []
    lab.wait_until_ended("monitor-host")
