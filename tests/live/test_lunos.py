"""Lunos's registry and peer API, against a stand-in and with nothing set up."""

import json

import pytest

from lab.agents import OpenCode
from lab.sandboxed import PROJECT, SOURCE
from lab.session import Session, outcome


@pytest.fixture
def start(lab):
    agent = OpenCode(lab)
    lunos = lab.spawn("python3", "-B", SOURCE / "tests/lab/lunos.py", cwd=PROJECT)

    def start(prompt):
        lunos.write(prompt + "\n")
        session = Session(agent, lab.run("monitor-ls", lunos.next_line().strip()).records[0])
        session.wait_for(agent="lunos", evidence="registry")
        return session

    return start


def registry_file(lab):
    [path] = (lab.home / ".local/share/opencode/live").glob("*.json")
    return path


def test_approvals(lab, start):
    session = start("[[run touch one]][[run mkdir two]][[run mkdir three]][[run rm a]][[run rm b]]")
    asks = {ask["command"]: ask["id"] for ask in session.wait_for_asks(5, agent="lunos")}
    token = json.loads(registry_file(lab).read_text())["control"]["token"]
    listed = lab.run("monitor-ls", "--agent", "lunos", "--state", "waiting").check()
    assert [record["id"] for record in listed.records] == [session.id]
    assert lab.run("monitor-ls", "--agent", "opencode").check().records == []

    edit = lab.run("monitor-approve", "--input", '{"command":"ls"}', asks["touch one"])
    assert outcome(edit) == (3, "refused")
    assert outcome(lab.run("monitor-approve", asks["touch one"])) == (0, "approved")
    lab.wait_for_file("one")
    assert outcome(lab.run("monitor-approve", asks["touch one"])) == (3, "stale")
    assert outcome(lab.run("monitor-approve", "--always", asks["mkdir two"])) == (3, "refused")
    lab.run("monitor-approve", asks["mkdir two"], asks["mkdir three"]).check()

    [queued] = session.send("yes, go on", "--now").check().records
    assert (queued["result"], queued["position"], queued["via"]) == ("queued", 1, "peer")
    assert len(session.wait_for(queued=1)["asks"]) == 2
    [denial] = lab.run("monitor-approve", "--deny", asks["rm a"]).check().records
    assert (denial["result"], denial["also_decided"]) == ("denied", [asks["rm b"]])
    lab.wait_until_heard("yes, go on")

    assert token not in listed.stdout
    ours = (".local/state/agent-monitor", ".cache/agent-monitor")
    assert lab.run("grep", "-r", token, *ours).status == 1


def test_a_prompt_is_an_answer_only_when_meant(lab, start):
    session = start(OpenCode(lab).question_marker("Which size?", ("small", "large")))
    ask = session.wait_for_ask(kind="question", summary="Which size?")
    assert outcome(session.send("for later", "--queue")) == (3, "refused")
    assert session.record()["asks"] == [ask]
    assert outcome(lab.run("monitor-send", session.name, "quite huge")) == (0, "answered")
    lab.wait_until_heard("quite huge")

    session.wait_for(state="idle", evidence="guess")
    idle = session.send("anybody there?")
    assert outcome(idle) == (3, "refused") and "monitor-setup" in idle.stderr


def test_its_own_queue(lab, start):
    session = start("[[gate never]]")
    assert outcome(session.send("by the way", "--inject")) == (3, "refused")
    assert outcome(session.send("x" * 100_001)) == (3, "refused")
    assert outcome(session.send("can wait")) == (0, "queued")
    assert outcome(session.send("urgent [[gate never]]", "--now")) == (0, "interrupted")
    assert session.texts("prompt")[-1] == "urgent [[gate never]]"
    pid = session.wait_for(state="running", queued=1, orphaned=False)["pid"]

    lab.kill(pid, "STOP")
    assert outcome(session.send("while suspended")) == (3, "refused")
    lab.kill(pid)
    session.wait_for(agent="lunos", state="failed", pid=None, queued=1, orphaned=True)
    left = registry_file(lab).read_text()
    assert outcome(session.send("too late")) == (3, "refused")
    assert registry_file(lab).read_text() == left
    assert not lab.heard("can wait")


def test_waiting_on_its_own_queue_and_stopping(lab, start):
    session = start("[[gate open]]")
    counted = "[[run echo x >> count; wc -l < count]]"
    sent = [session.send(counted).check().stdout for _ in range(2)]
    lab.write("open", "")
    session.wait_for_ask()
    session.approve().check()
    assert lab.run("monitor-wait", "--text", stdin=sent[0]).check().stdout == "Result: 1\n"
    assert lab.run("monitor-wait", "--fail-on-ask", stdin=sent[1]).status == 5

    pid = session.record()["pid"]
    [receipt] = lab.run("monitor-stop", "--kill", session.name).check().records
    assert receipt["result"] == "interrupted" and "never ended" in receipt["note"]
    assert session.record()["asks"] == []
    lab.kill(pid, "0")


def test_an_ask_of_many_megabytes(lab, start):
    command = "touch " + "x" * (9 << 20)
    [ask] = start(f"[[run {command}]]").wait_for_asks(1, agent="lunos")
    assert ask["command"] == command
