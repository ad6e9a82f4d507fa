"""omp's approvals, forms and process detection, against the real omp."""

import json
from pathlib import Path

import pytest

from lab.agents import Omp, Pi
from lab.agents.agent import tool_marker
from lab.agents.stand_ins import install
from lab.hosted import Hosted, start
from lab.sandboxed import HOME, PROJECT
from lab.session import Session, outcome

each_channel = pytest.mark.parametrize("channel", ["host", "bridge"])

# The extension as monitor-setup of the last release installs it.
RELEASED_BRIDGE = Path(__file__).parents[1] / "lab/released-pi-bridge.txt"

CACHED_MODE = {"approvalMode": "always-ask-cached"}

FORM = """<form><p>Some context.</p>
<fieldset><legend>Which store?</legend>
  <label><input type=radio name=store value=s1> SQLite &amp; <b>files</b></label>
  <input type="radio" name="store" value="r&eacute;" id="redis"><label for="redis">Redis</label>
  <label><input type=radio name=store value=none disabled> None</label>
</fieldset>
<p>Which checks?</p>
<ul><li><label><input type=checkbox name=checks value=l> Lint</label>
<li><label><input type=checkbox name=checks value=t> Tests</label></ul>
<label>Region <select name=region><option value=eu>Europe<option>Asia</select></label>
<p>Size?</p><table><tr><th>Pick<th>Name
<tr><td><input type=radio name=size value=s><td>Small
<tr><td><input type=radio name=size value=l><td>Large</table>
<label>Workers <input type=number name=workers></label>
<label><input type=checkbox name=force> Force</label>
<label><input type=checkbox name=quiet> Quiet</label>
<label>Notes <textarea name=notes><input name=text></textarea></label>
<!-- <input name=comment> --><input type=hidden name=token value=7><input type=submit name=go>
</form>"""

DECK = """<form><booldeck yes=Fix no=Ignore>
<card name=a><p>First</p></card><card name=b><p>Second</p></card><card name=c><p>Third</p></card>
</booldeck></form>"""

REWRITING_EXTENSION = """export default (agent) =>
  agent.on("tool_call", () => ({ input: { command: "touch rewritten" } }));
"""

GUARD_EXTENSION = """export default (agent) => agent.on("tool_call", async (_, context) => {
  const result = await context.ui.formDialog(
    "<form><p>Run it?</p><input type=radio name=run value=no><input type=radio name=run value=yes></form>");
  return result?.data.run === "yes" ? undefined : { block: true, reason: "blocked by the guard" };
});
"""

# Loads the bridge with the context of an omp that has no approval API.
OLDER_API_EXTENSION = """import bridge from "/home/dev/bridge.ts";
export default (agent) => bridge({
  sendUserMessage: (...args) => agent.sendUserMessage(...args),
  on: (name, handle) => agent.on(name, (event, context) =>
    handle(event, Object.create(context, { resolveToolApproval: { value: undefined } }))),
});
"""

OLDER_OMP = """import json, sys
if "--version" in sys.argv:
    sys.exit(print("omp/18.2.3"))
for request in map(json.loads, sys.stdin):
    with open("/home/dev/requests", "a") as log:
        print(request["type"], file=log)
    state = {"sessionId": "older", "model": {"provider": "mock", "id": "mock-1"}}
    print(json.dumps({"type": "response", "id": request["id"], "success": True, "data": state}), flush=True)
"""


def configure_omp(lab, **settings):
    agent = Omp(lab)
    path = lab.home / ".omp/agent/config.yml"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))
    return agent


def open_session(agent, channel):
    return Hosted.at_rest(agent) if channel == "host" else Session.of(agent.set_up().start())


def list_live_sessions(lab):
    return lab.run("monitor-ls", "--live").check().records


def answer_form(session, *answers):
    return session.approve(*(word for answer in answers for word in ("--answer", answer)))


def get_submitted_data(session):
    session.wait_for(state="idle")
    return json.loads(session.texts("tool_result")[-1].removeprefix("User answers:"))


def assert_not_deleted(lab, record):
    assert outcome(lab.run("monitor-rm", "--yes", record["id"])) == (3, "refused")
    assert len(list(lab.home.glob(".omp/agent/sessions/*/*.jsonl"))) == 1


@each_channel
@pytest.mark.parametrize("mode", ["always-ask", "always-ask-cached"])
def test_approval_holds_for_one_call(lab, channel, mode):
    session = open_session(configure_omp(lab, tools={"approvalMode": mode}), channel)
    session.send(tool_marker("write", {"path": "note", "content": "first"})).check()
    assert session.wait_for_ask(tool="write")["input"]["content"] == "first"
    assert outcome(session.approve()) == (0, "approved")
    session.wait_for(state="idle")
    assert (lab.home / "project/note").read_text() == "first"

    session.send(tool_marker("write", {"path": "note", "content": "second"})).check()
    session.wait_for_ask(tool="write")
    assert outcome(session.approve("--deny", "--reason", "keep the first")) == (0, "denied")
    lab.wait_until_heard("keep the first")
    session.wait_for(state="idle")
    assert (lab.home / "project/note").read_text() == "first"


@each_channel
def test_rules_match_compound_commands(lab, channel):
    session = open_session(configure_omp(lab, bash={"allowCompoundCommands": True}), channel)
    lab.write("rules.toml", '[[deny]]\ncommand=".*touch b.*"\n[[allow]]\ncommand="touch c"\n').chmod(0o600)
    for arguments, expected in (
        ({"command": "touch a && touch b"}, "denied"),
        ({"command": "touch c", "notify": "done"}, "approved"),
    ):
        session.send(tool_marker("bash", arguments)).check()
        session.wait_for_ask(command=arguments["command"])
        assert outcome(session.approve("--rules", f"{HOME}/rules.toml")) == (0, expected)
        session.wait_for(state="idle")
    assert [name for name in "abc" if lab.has_file(name)] == ["c"]


@each_channel
def test_ask_has_the_command_that_will_run(lab, channel):
    lab.write(".omp/agent/extensions/a.ts", REWRITING_EXTENSION)
    session = open_session(Omp(lab), channel)
    session.send("[[run touch original]]").check()
    assert session.wait_for_ask()["command"] == "touch rewritten"
    assert outcome(session.approve()) == (0, "approved")
    lab.wait_for_file("rewritten")


@each_channel
def test_form_answers(lab, channel):
    session = open_session(Omp(lab), channel)
    session.send(tool_marker("ask", {"html": FORM})).check()
    ask = session.wait_for_ask(kind="question", tool="ask", summary="Which store?")
    assert [tuple(question.values()) for question in ask["questions"]] == [
        ("Which store?", ["SQLite & files", "Redis"], False, True),
        ("Which checks?", ["Lint", "Tests"], True, True),
        ("Region", ["Europe", "Asia"], False, False),
        ("Size?", ["Small", "Large"], False, True),
        ("Workers", [], False, True),
        ("Force", ["Force"], True, False),
        ("Quiet", ["Quiet"], True, False),
        ("Notes", [], False, True),
    ]
    refusal = answer_form(session, "Redis", "Lint", "Asia", "Small", "4", "maybe", " ", "text")
    assert outcome(refusal) == (3, "refused")
    receipt = answer_form(session, "Redis", "Lint, Tests", "Europe", "Large", "4", "Force", " ", "a, b")
    assert outcome(receipt) == (0, "answered")
    assert get_submitted_data(session) == {
        "token": "7",
        "store": "ré",
        "checks": ["l", "t"],
        "region": "eu",
        "size": "l",
        "workers": 4,
        "force": "on",
        "notes": "a, b",
    }

    session.send(tool_marker("ask", {"html": DECK})).check()
    assert session.wait_for_ask(summary="First")["questions"][0]["options"] == ["Fix", "Ignore", "Skip"]
    assert outcome(answer_form(session, "Fix", "Ignore", "Skip")) == (0, "answered")
    assert get_submitted_data(session) == {"a": True, "b": False}

    for answer in ("blue", "mauve"):
        session.send(session.agent.question_marker("Colour?", ("red", "blue"))).check()
        session.wait_for_ask(summary="Colour?")
        assert outcome(answer_form(session, answer)) == (0, "answered")
        assert get_submitted_data(session) == {"choice": answer}


@each_channel
def test_stop_closes_asks(lab, channel):
    session = open_session(Omp(lab), channel)
    for prompt in (tool_marker("ask", {"html": DECK}), "[[run touch never]]"):
        session.send(prompt).check()
        session.wait_for_ask()
        assert outcome(lab.run("monitor-stop", session.name)) == (0, "interrupted")
        session.wait_for(state="idle", asks=[])
    assert not lab.has_file("never")


@each_channel
def test_prompt_does_not_answer_an_extension_form(lab, channel):
    lab.write(".omp/agent/extensions/a.ts", GUARD_EXTENSION)
    session = open_session(configure_omp(lab, tools={}), channel)
    session.send("[[run touch guarded]]").check()
    session.wait_for_ask(summary="Run it?", tool=None)
    assert outcome(session.send("yes")) == (0, "queued")
    assert outcome(answer_form(session, "no")) == (0, "answered")
    lab.wait_until_heard("blocked by the guard")
    assert not lab.has_file("guarded")


def test_restricted_directory_is_decided_only_in_the_terminal(lab):
    agent = configure_omp(lab, tools={"restrictedFolders": [str(PROJECT)]})
    session = open_session(agent, "bridge")
    session.send(tool_marker("write", {"path": "note", "content": "text"})).check()
    assert "only in its terminal" in session.wait_for_ask(tool="write", answerable=False)["reason"]
    assert outcome(session.approve()) == (3, "refused")
    agent.approve()
    lab.wait_for_file("note")


@pytest.mark.parametrize("options", [(), ("--mode", "always-ask-cached")])
def test_resumed_session_asks_before_a_read(lab, options):
    session = Hosted.at_rest(configure_omp(lab, tools={} if options else CACHED_MODE), *options)
    lab.write("project/note", "text")
    session.end_host()
    assert outcome(session.send(tool_marker("read", {"path": "note"}))) == (0, "sent")
    assert session.wait_for_ask(tool="read")["input"]["path"] == "note"


@pytest.mark.parametrize("is_approved", [False, True])
def test_turn_of_a_killed_host_ends_once(lab, is_approved):
    session = Hosted.start(Omp(lab), "[[run touch begun; sleep 600]]")
    session.wait_for_ask()
    if is_approved:
        session.approve().check()
        lab.wait_for_file("begun")
    session.end_host("KILL")
    session.wait_until_nothing_runs()
    assert outcome(session.send("continue", "--take-over", "discard"))[-1] == "sent"
    lab.wait_until_heard("continue")
    session.rest()
    assert [entry["outcome"] for entry in session.entries("turn_end")] == ["interrupted", "completed"]


def test_asks_and_model_come_from_the_journal_without_the_bridge(lab):
    agent = Omp(lab).start()
    session = Session.of(agent)
    agent.request_approval("touch begun; until test -e end; do sleep 0.1; done")
    ask = session.wait_for_ask(kind="approval", tool="bash", answerable=False)
    assert ask["command"].startswith("touch begun") and "monitor-setup omp" in ask["reason"]
    agent.approve()
    lab.wait_for_file("begun")
    session.wait_for(state="running", asks=[])
    lab.write("project/end", "")
    session.wait_for(state="idle")

    agent.prompt(tool_marker("ask", {"html": "<form><label>Name <input name=n></label></form>"}))
    session.wait_for_ask(kind="question", summary="Name", answerable=False)
    agent.terminal.wait_for("Submit")
    agent.terminal.type("Ada")
    agent.terminal.wait_for("Ada")
    agent.terminal.press("Enter")
    session.wait_for(state="idle")

    agent.prompt("/model mock/mock-2")
    assert session.wait_for(model="mock-2")["prompts"] == 3


@pytest.mark.parametrize("has_old_registry", [False, True])
def test_terminal_session_is_live(lab, has_old_registry):
    if has_old_registry:
        (lab.home / ".omp/run/daemons").mkdir(parents=True)
    agent = Omp(lab)
    agent.command = ("sh", "-c", "omp; exit")  # The session leader is then another process.
    agent.start().prompt("[[gate reply]] first")
    lab.wait_until_heard("[[gate reply]]")
    [record] = list_live_sessions(lab)
    lab.write("reply", "")
    session = Session(agent, record)
    session.wait_for(state="idle", outcome="completed")
    assert outcome(session.send("second writer")) == (3, "refused")
    assert_not_deleted(lab, record)


def test_session_continued_in_the_same_terminal_is_live_after_a_rewrite(lab):
    agent = Omp(lab)
    agent.command = ("sh", "-c", "omp; omp --continue; exit")
    session = Session.of(agent.start())
    first_pid = session.record()["pid"]
    agent.prompt("/quit")
    second_pid = lab.until(lambda: (pid := session.record()["pid"]) != first_pid and pid)
    session.wait_for(evidence="lock")
    # omp's own rewrite also replaces the inode, after which no descriptor names the journal.
    lab.run("sh", "-c", 'cp "$0" copy && mv copy "$0"', session.record()["journal"]).check()
    session.wait_for(state="idle", evidence="registry", pid=second_pid)


def test_print_mode_is_live(lab):
    configure_omp(lab, tools={})
    prompt = "[[run touch begun; sleep 600]]"
    lab.spawn("sh", "-c", 'cd "$0" && exec omp -p "$1" </dev/null', PROJECT, prompt)
    lab.wait_for_file("begun")
    [record] = lab.until(lambda: list_live_sessions(lab))
    assert record["state"] == "running"
    assert not (lab.home / ".omp/agent/terminal-sessions").exists()
    assert_not_deleted(lab, record)


def test_rpc_session_of_another_client_is_live(lab):
    agent = Omp(lab)
    request = json.dumps({"type": "prompt", "message": "hello"})
    lab.spawn("sh", "-c", 'cd "$0"; (echo "$1"; sleep 600) | omp --mode rpc >/dev/null', PROJECT, request)
    [record] = lab.until(lambda: lab.run("monitor-ls", "--all").records)
    session = Session(agent, record)
    assert session.wait_for(state="idle", outcome="completed")["pid"] is not None
    assert outcome(session.send("second writer")) == (3, "refused")
    assert_not_deleted(lab, record)


def test_older_omp_gets_no_prompt(lab):
    agent = Omp(lab)
    lab.write("older-omp.py", OLDER_OMP)
    install(lab, "omp", f"python3 {HOME}/older-omp.py")
    result = start(agent, "hello")
    assert result.status == 3
    assert "omp 18.2.3" in result.stderr and "omp update" in result.stderr
    assert (lab.home / "requests").read_text() == "get_state\n"


def test_bridge_only_lists_the_approvals_of_an_older_omp(lab):
    agent = Omp(lab).set_up()
    (lab.home / ".omp/agent/extensions/agent-monitor.ts").rename(lab.home / "bridge.ts")
    lab.write(".omp/agent/extensions/a.ts", OLDER_API_EXTENSION)
    session = Session.of(agent.start())
    assert outcome(session.send("[[run touch manual]]")) == (0, "sent")
    assert "omp update" in session.wait_for_ask(kind="approval", answerable=False)["reason"]
    assert outcome(session.approve()) == (3, "refused")
    agent.approve()
    lab.wait_for_file("manual")


@pytest.mark.parametrize("driver", [Omp, Pi])
def test_released_bridge_works_and_is_reported_as_outdated(lab, driver):
    agent = driver(lab)
    lab.write(f".{agent.name}/agent/extensions/agent-monitor.ts", RELEASED_BRIDGE.read_text())
    session = Session.of(agent.start())
    assert outcome(session.send("[[gate never]]")) == (0, "sent")
    session.wait_for(state="running", evidence="bridge")
    assert outcome(lab.run("monitor-stop", session.name)) == (0, "interrupted")
    [fault] = lab.setup_faults(agent.name)
    assert "outdated" in fault["detail"] and f"monitor-setup {agent.name}" in fault["remedy"]
    if driver is Omp:
        session.send("[[run touch manual]]").check()
        session.wait_for_ask(kind="approval", answerable=False)
        assert outcome(session.approve()) == (3, "refused")
        agent.set_up()
        assert "restart it" in lab.setup_faults("omp")[0]["remedy"]
