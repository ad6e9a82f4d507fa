"""The real agents as clients of monitor-mcp."""

import json

import pytest

from lab.agents import Claude, Codex, OpenCode
from lab.agents.agent import tool_marker
from lab.sandboxed import HOME, PROJECT, SOURCE
from lab.session import Session

PREFIXES = {
    "claude": "mcp__agent-monitor__",
    "codex": "mcp__agent_monitor.",
    "opencode": "agent-monitor_",
}


def calling(agent, tool, /, **arguments):
    return tool_marker(PREFIXES[agent.name] + tool, arguments)


def allow_our_tools(lab):
    settings = {"permissions": {"defaultMode": "default", "allow": ["mcp__agent-monitor"]}}
    lab.write(".claude/settings.json", json.dumps(settings))


def last_page(lab, session):
    """What the session's last call gave it."""
    [entry] = lab.run("monitor-tail", "-n1", "--kind", "tool_result", session).check().records
    text = entry["text"]
    return json.JSONDecoder().raw_decode(text, text.index('{"'))[0]


def listed_by(session):
    lab = session.lab
    session.send(calling(session.agent, "list") + session.name, "--wait").check()
    return {record["id"] for record in last_page(lab, session.id)["records"]}


@pytest.mark.parametrize("kind", [Claude, Codex, OpenCode])
def test_a_session_starts_another_and_reads_its_answer(lab, kind):
    allow_our_tools(lab)
    agent = kind(lab)
    lab.env["XDG_STATE_HOME"] = f"{HOME}/moved"
    prompt = calling(agent, "start", text="ping", agent=agent.name, wait=True)
    start = ("monitor-start", "--agent", agent.name, "--control", "session", prompt)
    [parent] = lab.run(*start, cwd=PROJECT).check().records
    if kind is Codex:  # It asks before any tool that is not marked as only reading.
        [waiting] = lab.run("monitor-wait", "--state", "waiting", parent["id"]).check().records
        lab.run("monitor-approve", waiting["asks"][0]["id"]).check()
    lab.run("monitor-wait", parent["id"]).check()
    [answer] = last_page(lab, parent["id"])["records"]
    assert answer["text"] == f"Echo: [from session {parent['id']}] ping"
    assert lab.heard(answer["text"])

    # Its next host gives it the server again.
    lab.run("monitor-stop", "--yes", "--kill", parent["id"], answer["session"]).check()
    prompt = calling(agent, "read", session=answer["session"], kind=["reply"])
    lab.run("monitor-send", "--wait", parent["id"], stdin=prompt).check()
    assert [entry["text"] for entry in last_page(lab, parent["id"])["records"]] == [answer["text"]]


@pytest.mark.parametrize("kind", [Claude, Codex, OpenCode])
def test_open_adds_the_server_beside_the_users_own(lab, kind):
    allow_our_tools(lab)
    agent = kind(lab).set_up()
    files = ["python3", f"{SOURCE}/tests/lab/mcp_server.py"]
    if kind is OpenCode:
        inline = {"mcp": {"files": {"type": "local", "command": files}}}
        lab.env["OPENCODE_CONFIG_CONTENT"] = json.dumps(inline)
    else:
        lab.run(agent.name, "mcp", "add", "files", "--", *files, cwd=PROJECT).check()
    start = ("monitor-start", "--agent", agent.name, "--wait", "hello")
    [first] = lab.run(*start, cwd=PROJECT).check().records
    assert "agent-monitor" not in json.dumps(lab.requests()[-1]["request"].get("tools"))

    id = first["session"]
    agent.terminal = lab.terminal("monitor-open", "--control", "session", id)
    agent.terminal.wait_for("Echo: hello")
    if kind is not OpenCode:
        agent.terminal.wait_for(agent.ready_text)
    session = Session(agent, {"id": id, "n": first["n"]})
    session.play(calling(agent, "list"))
    assert [record["id"] for record in last_page(lab, id)["records"]] == [id]
    offered = json.dumps(lab.requests()[-1])
    assert "Creates a file" in offered or "files__create" in offered


def test_claude_is_its_new_session_after_clear(lab):
    allow_our_tools(lab)
    agent = Claude(lab)
    lab.run("monitor-setup", "--mcp", "claude").check()
    lab.sh("""sed -i 's/"args": \\[\\]/"args": ["--scope=session"]/' .claude.json""").check()
    old = Session.of(agent.start())
    assert listed_by(old) == {old.id}
    agent.prompt("/clear")
    old.wait_for(state="finished")
    new = Session.of(agent)
    assert listed_by(new) == {new.id}


def test_of_opencodes_sessions_the_busy_one_calls(lab):
    agent = OpenCode(lab)
    lab.run("monitor-setup", "--mcp", "opencode").check()
    settings = ".config/opencode/opencode.json"
    lab.run("sed", "-i", 's/monitor-mcp"/&, "--scope=session"/', settings).check()
    old = Session.of(agent.start())
    agent.terminal.press("C-x", "n")
    agent.terminal.wait_for(agent.ready_text)
    new = Session.of(agent)
    assert (listed_by(old), listed_by(new)) == ({old.id}, {new.id})


def test_threads_on_codexs_daemon_are_told_apart(lab):
    agent = Codex(lab)
    lab.sh("mkdir other").check()
    trust = f'\n[projects."{HOME}/other"]\ntrust_level = "trusted"\n'
    lab.sh("cat >> .codex/config.toml", stdin=trust).check()
    lab.run("monitor-setup", "--mcp", "codex").check()
    lab.sh("rm .codex/hooks.json").check()  # It would ask whether to trust the hook.
    here = Session.of(agent.start())
    there = Session.of(Codex(lab).start(cwd=HOME / "other"))
    assert here.record()["pid"] == there.record()["pid"]
    assert (listed_by(here), listed_by(there)) == ({here.id}, {there.id})

    there.send(calling(agent, "send", session=there.id, text="a note")).check()
    there.wait_for_ask()
    there.approve().check()
    lab.wait_until_heard(f"[from session {there.id}] a note")


@pytest.mark.parametrize("kind", [Claude, Codex, OpenCode])
def test_a_session_runs_without_a_server_that_cannot_start(lab, kind):
    agent = kind(lab)
    lab.write(".config/agent-monitor/config.toml", '[control]\npolicy = "always"')
    lab.sh("mkdir bin && cp /run/lab/bin/monitor-{start,host} bin").check()
    start = (HOME / "bin/monitor-start", "--agent", agent.name, "--wait", "--text", "hello")
    assert lab.run(*start, cwd=PROJECT).check().stdout == "Echo: hello\n"
