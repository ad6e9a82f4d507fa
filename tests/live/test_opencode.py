"""What is particular to OpenCode: its traps, and working with half a bridge or none."""

import base64
import json

import pytest

from lab.agents import OpenCode
from lab.agents.agent import tool_marker
from lab.session import Session, outcome

BRIDGES = ".local/state/agent-monitor/run/bridges"


@pytest.fixture
def session(lab):
    return Session.of(OpenCode(lab).set_up().start())


def test_one_decision_can_settle_several_asks(lab, session):
    commands = ("mkdir one", "mkdir two", "touch three", "touch four", "touch five")
    session.agent.prompt("".join(map(session.agent.command_marker, commands)))
    asks = {ask["command"]: ask["id"] for ask in session.wait_for_asks(5)}

    edit = lab.run("monitor-approve", "--input", '{"command":"touch edited"}', asks["touch three"])
    assert outcome(edit) == (3, "refused") and "--deny" in edit.stderr
    assert outcome(lab.run("monitor-approve", "--always", asks["mkdir one"])) == (3, "refused")
    lab.run("monitor-approve", asks["mkdir one"], asks["mkdir two"]).check()
    lab.wait_for_file("two")

    line = lab.run("monitor-approve", "--table", "--deny", asks["touch three"]).check().stdout
    fallen = {asks["touch four"], asks["touch five"]}
    assert all(id in line for id in fallen)
    audit = (lab.home / ".local/state/agent-monitor/audit.jsonl").read_text().splitlines()
    assert set(json.loads(audit[-1])["also_decided"]) == fallen
    session.wait_for(state="idle", outcome="completed", asks=[])
    assert not any(map(lab.has_file, ("three", "four", "five", "edited")))


def test_a_planning_session_stays_so_and_keeps_its_model_and_draft(lab):
    session = Session.of(OpenCode(lab).set_up().start("--agent", "plan", "--model", "mock/other"))
    session.agent.terminal.type("half a thought")
    session.agent.terminal.wait_for("half a thought")
    assert outcome(session.send("go on")) == (0, "sent")
    session.wait_for(state="idle", prompts=2, mode="plan", model="other", cost_usd=None)
    session.agent.terminal.wait_for("Echo: go on")
    assert "half a thought" in session.agent.terminal.screen()


def test_a_subagents_ask_is_its_parents_and_its_commands_name_it(lab, session):
    command = "monitor-approve ask-0000000000000000; touch done"
    task = {"description": "Work", "subagent_type": "general", "prompt": f"<<run {command}>>"}
    session.agent.prompt(tool_marker("task", task))
    ask = session.wait_for_ask(command=command, session=session.id)
    assert ask["subagent"] not in (None, session.id)
    assert outcome(lab.run("monitor-approve", session.name)) == (0, "approved")
    lab.wait_for_file("done")
    session.wait_for(state="idle", subagents=1)
    audit = (lab.home / ".local/state/agent-monitor/audit.jsonl").read_text().splitlines()
    assert ask["subagent"] in {json.loads(line)["caller"] for line in audit}
    assert len(lab.run("monitor-ls", "--live", "--subagents").check().records) == 1


def test_the_bridge_cleans_up_and_reaches_a_resumed_session(lab, session):
    lab.run("monitor-setup", "--check", "opencode").check()
    program = f"/proc/{session.agent.pid}/exe"
    session.agent.prompt("/exit")
    session.wait_for(state="finished")
    lab.until(lambda: lab.run("test", "-e", program).status == 1)
    assert list((lab.home / BRIDGES).iterdir()) == []
    lab.run("opencode", "session", "list").check()
    assert list((lab.home / BRIDGES).iterdir()) == []

    session.agent.ready_text = "Echo: hello"
    session.agent.start("--session", session.id)
    session.wait_for(state="idle")
    assert outcome(session.send("welcome back")) == (0, "sent")
    session.agent.terminal.wait_for("Echo: welcome back")
    session.wait_for(state="idle", evidence="bridge")


def test_the_bridge_outlasts_a_reload_behind_a_password(lab):
    lab.env["OPENCODE_SERVER_PASSWORD"] = "dummy"
    agent = OpenCode(lab).set_up().start("--port", "4100")
    session = Session.of(agent)
    login = base64.b64encode(b"opencode:dummy").decode()
    reload = f"""
from urllib.request import Request, urlopen
urlopen(Request("http://127.0.0.1:4100/global/dispose", b"", {{"Authorization": "Basic {login}"}}))
"""
    lab.run("python3", "-c", reload).check()
    session.wait_for(state="idle", evidence="bridge")
    assert outcome(session.send("still there?")) == (0, "sent")
    agent.terminal.wait_for("Echo: still there?")


def test_without_the_bridge_state_is_a_guess_and_acting_is_refused(lab):
    session = Session.of(OpenCode(lab).start())
    agent = session.agent
    session.wait_for(state="idle", evidence="guess", pid=agent.pid)
    refusal = session.send("hello?")
    assert outcome(refusal) == (3, "refused") and "monitor-setup opencode" in refusal.stderr

    agent.request_approval("touch started; until [ -e go ]; do sleep 0.1; done")
    ask = session.wait_for_ask(answerable=False, kind="approval")
    assert ask["command"].startswith("touch started")
    assert outcome(lab.run("monitor-approve", ask["id"])) == (3, "refused")
    agent.approve()
    session.wait_for(state="running", evidence="guess", asks=[])
    lab.write("project/go", "")
    session.wait_for(state="idle")

    agent.request_answer()
    session.wait_for_ask(answerable=False, kind="question", summary="Which colour?")
    lab.kill(agent.pid)
    agent.start()  # A younger process cannot be the one that runs the turn.
    session.wait_for(state="failed", outcome="killed", pid=None)


def test_a_missing_private_part_turns_only_acting_off(lab):
    hide = "export const Hide = async ({ client }) => { delete client._client; return {} }"
    lab.write(".config/opencode/plugins/hide.js", hide)
    session = Session.of(OpenCode(lab).set_up().start())
    check = lab.run("monitor-setup", "--check", "opencode")
    assert check.status == 1 and "approve, answer, send" in check.stdout
    assert outcome(session.send("hello?")) == (3, "refused")

    session.agent.request_approval("touch by-hand")
    session.wait_for_ask(answerable=False, command="touch by-hand")
    session.agent.approve()
    lab.wait_for_file("by-hand")
    session.wait_for(state="idle", evidence="bridge")


def test_a_session_of_the_second_engine(lab):
    agent = OpenCode(lab).set_up().start("--port", "4100")

    def post(route, body):
        script = "import sys, urllib.request as web; url, body = sys.argv[1:]; "
        script += "request = web.Request(url, body.encode(), {'Content-Type': 'application/json'}); "
        script += "print(web.urlopen(request).read().decode())"
        url = f"http://127.0.0.1:4100/api/session{route}"
        return lab.run("python3", "-c", script, url, json.dumps(body)).check().stdout

    def story(kinds):
        return lab.run("monitor-tail", "--all", "--kind", kinds, id).check().records

    id = json.loads(post("", {"model": {"providerID": "mock", "id": "mock"}}))["data"]["id"]
    prompts = [tool_marker("glob", {"pattern": "*"}), "[[run sleep 50]]", "[[fail 400]]"]
    post(f"/{id}/prompt", {"prompt": {"text": prompts[0]}})
    lab.until(lambda: story("turn_end"))
    live = Session(agent, lab.run("monitor-ls", id).check().records[0])
    live.wait_for(state="idle", evidence="bridge")
    assert outcome(live.send(prompts[1])) == (0, "sent")
    live.wait_for_ask(command="sleep 50")
    assert outcome(live.approve()) == (0, "approved")
    live.wait_for(state="running", asks=[])
    assert outcome(live.send(prompts[2], "--now")) == (0, "interrupted")
    followed = live.wait_for(state="failed", outcome="error")

    assert [entry["text"] for entry in story("prompt")] == prompts
    assert [entry["outcome"] for entry in story("turn_end")] == ["completed", "interrupted", "error"]
    assert story("tool_result")[0]["text"] == "Unable to find files matching *"
    assert "Unable to find files matching *" in story("reply")[1]["text"]
    [fresh] = lab.run("monitor-ls", id, env={"XDG_CACHE_HOME": "/home/dev/empty"}).check().records
    for session in (followed, fresh):
        assert (session["prompts"], session["model"], session["tokens"]["output"]) == (3, "mock", 60)
