"""What is particular to OpenCode, Lunos, omp, pi and Cursor under the host."""

import json
import signal
from collections import Counter
from itertools import takewhile
from pathlib import Path

import pytest

from lab.agents import Cursor, Lunos, Omp, OpenCode, Pi
from lab.agents.agent import tool_marker
from lab.agents.stand_ins import install
from lab.hosted import Hosted, start
from lab.sandboxed import SOURCE
from lab.session import outcome

MEGABYTE = "-" + "line \"one\" 'two' \\ é\n" * 46_000 + "end"
SCHEMA = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
MODELS = {OpenCode: ("mock", "other"), Omp: ("mock-1", "mock-2"), Pi: ("mock-1", "mock-2")}


def wait_until_connected(lab, follower):
    """Until a socket lasts, as those of its probes do not. Before a reply it may print nothing."""
    seen = Counter()

    def has_lasting_socket():
        links = [path.resolve().name for path in Path(f"/proc/{follower.pid}/fd").iterdir()]
        seen.update(link for link in links if link.startswith("socket:"))
        return 5 in seen.values()

    lab.until(has_lasting_socket)


@pytest.mark.parametrize("driver", [OpenCode, Omp, Pi, Cursor])
def test_prompts(lab, driver):
    usual, other = MODELS.get(driver, MODELS[Omp])
    session = Hosted.start(driver(lab), "first [[gate one]]")
    lab.wait_until_heard("first")
    injection = session.send("by the way", "--inject")
    assert outcome(injection) == ((3, "refused") if driver is Cursor else (0, "injected"))
    follower = lab.spawn("monitor-tail", "-f", "--turn", "--stream", session.id)
    wait_until_connected(lab, follower)
    lab.write("one", "")
    entries = list(takewhile(lambda entry: entry["kind"] != "turn_end", iter(follower.next_record, None)))
    follower.signal(signal.SIGTERM)
    deltas = "".join(entry["text"] for entry in entries if entry["kind"] == "delta")
    assert deltas.startswith("Echo: first")
    session.rest()
    assert len(lab.heard("by the way")) == (driver is not Cursor)

    assert outcome(session.send("[[gate never]]")) == (0, "sent")
    lab.wait_until_heard("[[gate never]]")
    assert outcome(session.send("urgent", "--now")) == (0, "interrupted")
    lab.wait_until_heard("urgent")
    session.rest()

    unknown = session.send("lost", "--model", "no-such")
    assert outcome(unknown) == (3, "refused") and other in unknown.stderr
    assert session.turn("with another", "--model", other)["text"] == "Echo: with another"
    assert session.last_model() == other
    session.end_host()
    session.wait_until_nothing_runs()
    assert session.turn("as before")["text"] == "Echo: as before"
    assert session.last_model() == usual

    large = session.send(MEGABYTE)
    if driver is Omp:
        assert outcome(large) == (3, "refused") and "500000 characters" in large.stderr
    else:
        assert outcome(large) == (0, "sent")
        assert lab.wait_until_heard(MEGABYTE)
        assert session.texts("prompt")[-1] == MEGABYTE


@pytest.mark.parametrize("driver", [OpenCode, Lunos, Omp, Pi, Cursor])
def test_a_killed_host_leaves_no_process(lab, driver):
    session = Hosted.start(driver(lab), "[[run touch begun; sleep 600]]")
    if "approvals" not in driver.lacks:
        session.wait_for_ask(command="touch begun; sleep 600")
        assert outcome(session.approve()) == (0, "approved")
    lab.wait_for_file("begun")
    session.end_host("KILL")
    session.wait_until_nothing_runs()
    assert session.record()["pid"] is None
    assert outcome(session.send("go on", "--take-over", "discard"))[-1] == "sent"
    lab.wait_until_heard("go on")


def test_opencode(lab):
    agent = OpenCode(lab)
    lab.write("schema.json", json.dumps(SCHEMA))
    lab.env["OPENCODE_CONFIG_CONTENT"] = '{"permission": {"bash": {"env *": "allow", "*": "ask"}}}'
    session = Hosted.start(agent, "[[run touch a; env > seen]][[run touch b]][[run rm a]]")
    asks = {ask["command"]: ask["id"] for ask in session.wait_for_asks(3)}
    [rule] = lab.run("monitor-approve", "--always", asks["touch a; env > seen"]).check().records
    assert "the same call" in rule["rule"] and rule["also_decided"] == []
    lab.run("monitor-approve", asks["touch b"]).check()
    assert outcome(session.approve("--input", '{"command":"ls"}')) == (3, "refused")
    assert outcome(session.approve("--deny", "--reason", "keep it")) == (0, "denied")
    lab.wait_until_heard("keep it")
    session.rest()
    seen = (lab.home / "project/seen").read_text()
    assert "OPENCODE_PID" in seen and "PASSWORD" not in seen and "npm_config" not in seen

    [listener] = (line for line in lab.run("ss", "-Hltnp").lines if "opencode" in line)
    address = listener.split()[3]
    assert address.startswith("127.0.0.1:")
    knock = f"import urllib.request; urllib.request.urlopen('http://{address}/session')"
    assert "401" in lab.run("python3", "-c", knock).stderr

    session.send(agent.question_marker("Which size?", ("small", "large"))).check()
    session.wait_for_ask(kind="question", summary="Which size?")
    assert outcome(session.approve("--answer", "huge")) == (0, "answered")
    lab.wait_until_heard("huge")
    session.rest()

    counted = session.turn(tool_marker("StructuredOutput", {"count": 3}), "--schema", "schema.json")
    assert counted["structured"] == {"count": 3}
    assert outcome(session.send("lost", "--mode", "no-such")) == (3, "refused")
    session.turn("think", "--mode", "plan")
    assert session.record()["mode"] == "plan"
    session.turn("act")
    assert session.record()["mode"] == "build"
    assert session.send("[[fail 401]]", "--wait").status == 4
    assert session.turn("again")["text"] == "Echo: again"


def test_omp(lab):
    agent = Omp(lab)
    assert start(agent, "hello", "--mode", "careful").status == 3
    write = tool_marker("write", {"path": "note", "content": "hello"})
    session = Hosted.start(agent, write)
    lab.wait_for_file("note")  # Its own configuration asks only for commands.
    session.rest()

    long = "touch long # " + "é" * 3000
    session.send(f"[[run {long}]]").check()
    session.wait_for_ask(command=long)
    assert outcome(session.approve("--deny", "--reason", "too long")) == (0, "denied")
    lab.wait_until_heard("too long")
    session.rest()
    assert not lab.has_file("long")

    def asked(id, **more):
        options = [{"label": label} for label in ("red", "green", "blue")]
        return {"id": id, "question": f"{id}?", "options": options, **more}

    for questions, answers, heard in (
        ([asked("one", recommended=1), asked("two")], ["green", "mauve"], ['"one": "green"', "mauve"]),
        ([asked("some", multi=True)], ["blue, red"], ['"red"', '"blue"']),
    ):
        session.send(tool_marker("ask", {"questions": questions})).check()
        assert len(session.wait_for_ask(kind="question")["questions"]) == len(questions)
        options = (word for answer in answers for word in ("--answer", answer))
        assert outcome(session.approve(*options)) == (0, "answered")
        session.rest()
        assert all(part in lab.heard()[-1] for part in heard)

    session.end_host()
    session.wait_until_nothing_runs()
    assert outcome(session.send(write)) == (0, "sent")
    assert session.wait_for_ask(tool="write")["input"]["path"] == "note"


GUARD = """export default (pi) => pi.on("tool_call", async (_, { ui }) =>
  (await ui.confirm("Run it?", "Sure?")) && (await ui.select("How?", ["gently", "never"])) === "gently"
    ? undefined : { block: true });
"""


def test_the_dialogs_of_pis_extensions(lab):
    agent = Pi(lab).set_up()
    lab.write(".pi/agent/extensions/guard.ts", GUARD)
    lab.write("schema.json", json.dumps(SCHEMA))
    assert start(agent, "hello", "--mode", "plan").status == 3
    assert start(agent, "hello", "--schema", "schema.json").status == 3
    session = Hosted.start(agent, "[[run touch made]]")
    session.wait_for_ask(kind="dialog", summary="Run it? Sure?")
    assert outcome(session.approve()) == (0, "approved")
    session.wait_for_ask(kind="question", summary="How?")
    assert outcome(session.approve("--answer", "gently")) == (0, "answered")
    lab.wait_for_file("made")


def test_cursors_questions_and_plans(lab):
    agent = Cursor(lab)
    install(lab, "cursor-agent", f"python3 -B {SOURCE}/tests/lab/cursor.py")
    logged_out = start(agent, "hello")
    assert logged_out.status == 3 and "cursor-agent login" in logged_out.stderr

    lab.env["CURSOR_API_KEY"] = "dummy"
    session = Hosted.start(agent, "hello")
    [question] = session.wait_for_ask(kind="question")["questions"]
    assert (question["options"], question["free_text"]) == (["Red", "Green", "Blue"], False)
    assert outcome(session.approve("--answer", "Mauve")) == (3, "refused")
    assert outcome(session.approve("--answer", "Blue, Red")) == (0, "answered")
    session.wait_for_ask(kind="plan", summary="plan Paint it")
    assert outcome(session.approve("--deny", "--reason", "not yet")) == (0, "denied")
    session.rest()
    assert json.loads(session.texts("reply")[-1]) == [
        {"outcome": "answered", "answers": [{"questionId": "q", "selectedOptionIds": ["B", "R"]}]},
        {"outcome": "rejected", "reason": "not yet"},
    ]


@pytest.mark.parametrize(
    "driver, providers, remedy",
    [
        (OpenCode, ".config/opencode/opencode.json", "opencode auth login"),
        (Omp, ".omp/agent/models.yml", "/login"),
        (Pi, ".pi/agent/models.json", "/login"),
    ],
)
def test_a_logged_out_agent(lab, driver, providers, remedy):
    agent = driver(lab)
    lab.write(providers, '{"enabled_providers": []}' if driver is OpenCode else '{"providers": {}}')
    refusal = start(agent, "hello")
    assert refusal.status == 3 and remedy in refusal.stderr
    assert lab.run("monitor-ls", "--all").check().records == []


@pytest.mark.parametrize("driver", [OpenCode, Pi])
def test_a_session_that_a_terminal_continues_is_not_resumed(lab, driver):
    agent = driver(lab)
    session = Hosted.start(agent, "hello")
    session.rest()
    session.end_host()
    session.wait_until_nothing_runs()
    agent.ready_text = "Echo: hello"
    agent.start("-c")
    assert outcome(session.send("from outside")) == (3, "refused")
    assert not lab.heard("from outside")
