"""Codex on its daemon."""

import pytest

from lab.agents import Codex
from lab.agents.agent import tool_marker
from lab.agents.codex import CODE_MODE_MODEL, PLAIN_MODEL
from lab.sandboxed import PROJECT, SOURCE
from lab.session import Session, outcome

MCP_SERVER = f"""
[mcp_servers.files]
command = "python3"
args = ["{SOURCE}/tests/lab/mcp_server.py"]
"""


@pytest.fixture
def session(lab):
    return Session.of(Codex(lab).start())


def patch_marker(name, text="text"):
    patch = f"*** Begin Patch\n*** Add File: {name}\n+{text}\n*** End Patch"
    marker = tool_marker("exec_command", {"cmd": f"apply_patch <<'E'\n{patch}\nE"})
    return marker.replace("<<", "\\u003c<")  # Or the model would take it for a nested marker.


def spawn_marker(name, model):
    task = {"message": f"<<escalate touch {name}>>"}
    if model == PLAIN_MODEL:
        return tool_marker("multi_agent_v1.spawn_agent", task)
    return tool_marker("collaboration.spawn_agent", {**task, "task_name": name})


def test_before_the_first_prompt(lab):
    agent = Codex(lab).start()
    [record] = lab.until(lambda: lab.run("monitor-ls").check().records)
    assert (record["state"], record["journal"], record["cwd"]) == ("idle", None, str(PROJECT))
    assert outcome(Session(agent, record).send("the very first")) == (0, "sent")
    agent.terminal.wait_for("Echo: the very first")


def test_always_and_edited_input(lab, session):
    session.agent.request_approval("touch made")
    ask = session.wait_for_ask()
    edited = session.approve("--input", '{"cmd":"touch edited"}')
    assert outcome(edited) == (3, "refused")
    # Neither that nor any listing has answered the request.
    assert all(session.record()["asks"] == [ask] for _ in range(10))
    assert session.agent.shows_dialog()
    assert not lab.has_file("made") and not lab.has_file("edited")

    assert "the same call" in session.approve("--always").check().records[0]["rule"]
    lab.wait_for_file("made")
    session.wait_for(state="idle")
    (lab.home / "project/made").unlink()
    session.play("again [[escalate touch made]]")
    assert lab.has_file("made")
    session.agent.request_approval("touch made other")
    session.wait_for_ask(command="touch made other")


def test_file_changes(lab, session):
    session.send(patch_marker("unwanted")).check()
    ask = session.wait_for_ask(tool="apply_patch", command=None)
    assert ask["input"]["changes"][0]["path"] == f"{PROJECT}/unwanted"
    assert outcome(session.approve("--deny")) == (0, "denied")
    session.wait_for(state="idle")
    session.send(patch_marker("wanted")).check()
    session.wait_for_ask(summary=f"apply_patch {PROJECT}/wanted")
    assert outcome(session.approve("--always")) == (3, "refused")
    assert outcome(session.approve()) == (0, "approved")
    lab.wait_for_file("wanted")
    assert not lab.has_file("unwanted")


def test_mcp_calls(lab):
    agent = Codex(lab)
    lab.sh("cat >> .codex/config.toml", stdin=MCP_SERVER).check()
    session = Session.of(agent.start())
    for options, result in ((["--deny"], "denied"), ([], "approved")):
        arguments = {"path": f"{PROJECT}/{result}"}
        session.send(tool_marker("mcp__files.create", arguments)).check()
        session.wait_for_ask(tool="mcp__files__create", input=arguments)
        assert outcome(session.approve("--always")) == (3, "refused")
        assert outcome(session.approve(*options)) == (0, result)
        session.wait_for(state="idle")
    assert (lab.has_file("denied"), lab.has_file("approved")) == (False, True)


def test_parallel_asks(lab, session):
    session.agent.prompt("[[escalate touch a]] [[escalate touch b]] [[escalate touch c]]")
    asks = {ask["command"]: ask["id"] for ask in session.wait_for_asks(3, answerable=True)}
    assert [len(session.record()["asks"]) for _ in range(50)] == [3] * 50
    assert outcome(session.approve()) == (3, "refused")
    racers = [lab.spawn("monitor-approve", "--deny", asks["touch b"]) for _ in range(2)]
    assert sorted(outcome(racer.wait()) for racer in racers) == [(0, "denied"), (3, "stale")]
    assert outcome(session.approve("--all")) == (0, "approved", "approved")
    session.wait_for(state="idle")
    assert [name for name in "abc" if lab.has_file(name)] == ["a", "c"]


def test_code_mode_and_its_questions(lab):
    session = Session.of(Codex(lab).start("-m", CODE_MODE_MODEL))
    session.agent.request_approval("touch denied")
    session.wait_for_ask(command="touch denied")
    assert outcome(session.approve("--deny", "--reason", "not that one")) == (0, "denied")
    lab.wait_until_heard("not that one")
    session.wait_for(state="idle")
    session.agent.request_approval("touch scripted")
    session.wait_for_ask(command="touch scripted")
    assert outcome(session.approve()) == (0, "approved")
    lab.wait_for_file("scripted")
    session.wait_for(state="idle")
    assert not lab.has_file("denied")

    question = {"title": "Which colour?", "options": ["red", "blue"]}
    session.agent.prompt(tool_marker("request_user_input_async", {"questions": [question]}))
    session.wait_for_ask(kind="question", summary="Which colour?")
    assert outcome(session.approve("--deny")) == (3, "refused")
    assert outcome(session.approve("--answer", "mauve")) == (0, "answered")
    lab.wait_until_heard('"answer":"mauve"')
    session.wait_for(state="idle", asks=[])


def test_a_question_can_be_dismissed(lab, session):
    session.agent.request_answer()
    session.wait_for_ask(kind="question")
    assert outcome(session.approve("--deny", "--reason", "you choose")) == (0, "denied")
    lab.wait_until_heard("you choose")
    session.wait_for(state="idle")


@pytest.mark.parametrize("model", [PLAIN_MODEL, CODE_MODE_MODEL])
def test_a_subagents_ask_rolls_up(lab, model):
    session = Session.of(Codex(lab).start("-m", model))
    session.agent.prompt(spawn_marker("approved", model))
    assert session.wait_for_ask(command="touch approved", session=session.id)["subagent"]
    assert outcome(lab.sh("monitor-ls --state waiting | monitor-approve")) == (0, "approved")
    lab.wait_for_file("approved")
    session.wait_for(state="idle")

    # Not typed, since a subagent's dialog may stay on the screen after it is decided.
    session.send(spawn_marker("denied", model)).check()
    session.wait_for_ask(command="touch denied")
    denial = session.approve("--deny", "--reason", "no, child")
    if model == PLAIN_MODEL:
        lab.wait_until_heard("no, child")
    else:  # These subagents take input from their parent alone.
        assert outcome(denial) == (3, "refused") and "without --reason" in denial.stderr
        denial = session.approve("--deny")
    assert outcome(denial) == (0, "denied")
    session.wait_for(state="idle")
    assert not lab.has_file("denied")


def test_a_frozen_daemon_weakens_the_evidence_and_a_dead_one_loses_its_asks(lab, session):
    session.agent.request_approval("touch never")
    ask = session.wait_for_ask()
    daemon = session.wait_for(evidence="daemon")["pid"]
    lab.kill(daemon, "STOP")
    session.wait_for(state="running", evidence="guess")
    assert outcome(lab.run("monitor-approve", ask["id"])) == (3, "refused")
    lab.kill(daemon, "CONT")
    session.wait_for(state="waiting", asks=[ask])

    lab.kill(daemon)
    session.wait_for(state="failed", outcome="killed", asks=[])
    assert outcome(lab.run("monitor-approve", ask["id"])) == (3, "stale")
    assert not lab.has_file("never")


def test_now_during_a_command(lab, session):
    session.agent.request_approval("touch started; sleep 600")
    session.wait_for_ask()
    session.approve().check()
    lab.wait_for_file("started")
    [receipt] = session.send("is urgent", "--now").check().records
    assert receipt["result"] == "interrupted"
    lab.wait_until_heard("is urgent")
    assert lab.run("pgrep", "-x", "sleep").status == 0
    assert "still be running" in receipt["note"]
    session.agent.prompt("/stop")
    lab.wait_until_ended("sleep")
