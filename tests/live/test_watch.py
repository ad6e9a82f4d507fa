"""monitor-watch: each change gives its events, once."""

import json
import os
import re
import signal
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from cli.journals import ClaudeJournal, CodexJournal

from lab.agents import Claude, Codex, Omp, OpenCode, Pi
from lab.sandboxed import PROJECT, SOURCE
from lab.session import Session, outcome
from lab.stand_in import StandIn

TURN = ["running", "turn_end completed", "idle"]
UNSEEN_RUN = ["started", "running", "turn_end completed", "finished", "exited"]


def word(event):
    if event["event"] == "state":
        return event["to"]
    detail = {"turn_end": "outcome", "queue": "queued"}.get(event["event"])
    return f"{event['event']} {event[detail]}" if detail else event["event"]


def expect(watcher, *words):
    events = []
    for wanted in words:
        events.append(watcher.next_record())
        assert word(events[-1]) == wanted, [word(event) for event in events]
    return events


def up_to(watcher, last):
    return [*iter(lambda: word(watcher.next_record()), last), last]


def watch(lab, *options, **how):
    """Returns once it sleeps, and so has had its first look."""
    watcher = lab.spawn("monitor-watch", *options, **how)
    lab.until(lambda: "poll" in Path(f"/proc/{watcher.pid}/wchan").read_text())
    return watcher


@contextmanager
def stopped(lab, watcher):
    """Its parent, nsenter, stops along with it, and continues it."""

    def status(pid):
        return Path(f"/proc/{pid}/stat").read_text().split()

    parent = int(status(watcher.pid)[3])
    watcher.signal(signal.SIGSTOP)
    lab.until(lambda: status(parent)[2] == "T")
    yield
    os.kill(parent, signal.SIGCONT)


def switches(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return sum(map(int, re.findall(r"ctxt_switches:\s*(\d+)", status)))


def falls_asleep(lab, watcher):
    def is_still():
        before = switches(watcher)
        time.sleep(1.2)
        return switches(watcher) == before

    return lab.until(is_still, what="the watcher to sleep")


@pytest.mark.parametrize("driver", [Claude, Codex, OpenCode, Omp, Pi])
def test_a_scripted_run_gives_exactly_its_events(lab, driver):
    watcher = watch(lab)  # Before the agent has any folder.
    session = Session.of(driver(lab).set_up().start())
    agent = session.agent
    opening = up_to(watcher, "turn_end completed")
    assert [one for one in opening if one != "idle"] == ["started", *TURN[:2]]
    expect(watcher, "idle")

    if "approvals" not in driver.lacks:
        agent.request_approval("touch file")
        *_, asked = expect(watcher, "running", "waiting", "ask")
        assert (asked["ask"]["command"], asked["session"]) == ("touch file", session.id)
        assert falls_asleep(lab, watcher)
        assert outcome(session.approve()) == (0, "approved")
        expect(watcher, "ask_closed", *TURN)

    with session.busy():
        expect(watcher, "running")
        assert outcome(session.send("never sent")) == (0, "queued")
        expect(watcher, "queue 1")
        lab.kill(session.record()["pid"])
        expect(watcher, "turn_end killed", "failed", "queue 1", "exited")
    lab.run("monitor-queue", "--discard", session.id).check()
    expect(watcher, "queue 0")


def test_runs_that_came_and_went_while_it_was_stopped(lab):
    Claude(lab), Codex(lab), OpenCode(lab), Pi(lab)
    watcher = watch(lab)
    for command in ("claude -p", "codex exec", "opencode run", "pi -p"):
        with stopped(lab, watcher):
            lab.run("sh", "-c", f"{command} hello </dev/null", cwd=PROJECT).check()
        assert {event["agent"] for event in expect(watcher, *UNSEEN_RUN)} == {command.split()[0]}
    for command in ("claude -p", "codex exec"):
        lab.run("sh", "-c", f"{command} again </dev/null", cwd=PROJECT).check()
        assert [one for one in up_to(watcher, "exited") if one != "idle"] == UNSEEN_RUN


def test_one_of_several_asks_closes_on_codexs_daemon(lab):
    session = Session.of(Codex(lab).start())
    watcher = watch(lab, "--event", "ask,ask_closed")
    session.agent.prompt("[[escalate touch a]] [[escalate touch b]]")
    first, _ = expect(watcher, "ask", "ask")
    assert falls_asleep(lab, watcher)
    lab.run("monitor-approve", "--deny", first["ask"]["id"]).check()
    assert expect(watcher, "ask_closed")[0]["ask"]["id"] == first["ask"]["id"]


def test_a_hosted_session(lab):
    Claude(lab)
    watcher = watch(lab, "--event", "started,ask,ask_closed,turn_end")
    lab.run("monitor-start", "--agent", "claude", "[[run touch file]]", cwd=PROJECT).check()
    assert expect(watcher, "started", "ask")[1]["evidence"] == "host"
    approver = lab.spawn("monitor-approve", "--follow", "--match", "touch file")
    assert approver.next_record()["result"] == "approved"
    expect(watcher, "ask_closed", "turn_end completed")


def test_lunos_through_its_registry(lab):
    OpenCode(lab)
    watcher = watch(lab, "--agent", "lunos", "--event", "ask,ask_closed,turn_end")
    lunos = lab.spawn("python3", "-B", SOURCE / "tests/lab/lunos.py", cwd=PROJECT)
    lunos.write("[[run touch one]]\n")
    [asked] = expect(watcher, "ask")
    assert (asked["agent"], asked["ask"]["command"]) == ("lunos", "touch one")
    approver = lab.spawn("monitor-approve", "--follow", "--match", "touch one")
    assert approver.next_record()["result"] == "approved"
    expect(watcher, "ask_closed", "turn_end completed")


def test_omp_enters_its_registry_last(lab):
    lab.add_captures("omp")
    [journal] = (lab.home / ".omp/agent/sessions/-proj").glob("*f0921d0c4649.jsonl")
    lab.sh("cp /usr/bin/sleep omp").check()
    pid = lab.terminal("/home/dev/omp", "600").pid
    lab.until(lambda: lab.run("pgrep", "-x", "omp").status == 0)
    name = lab.run("readlink", f"/proc/{pid}/fd/0").stdout.strip()[5:].replace("/", "-")
    note = f"/home/dev/proj\n/home/dev/{journal.relative_to(lab.home)}\n"
    watcher = watch(lab)
    falls_asleep(lab, watcher)
    lab.write(f".omp/agent/terminal-sessions/{name}", note)
    assert expect(watcher, "started")[0]["session"].endswith("f0921d0c4649")


def test_initial_events_quick_turns_and_a_second_ask(lab):
    idle, running, waiting = StandIn(lab), StandIn(lab), StandIn(lab)
    running.begin_turn()
    waiting.begin_turn()
    waiting.ask("Bash", command="first")
    lab.until(waiting.is_hook_ready)
    watcher, asks, inbox = watch(lab), watch(lab, "--asks"), watch(lab, "--state", "waiting")
    initial = expect(watcher, "waiting", "ask", "running")
    assert [(e["session"], e["initial"]) for e in initial] == [
        (id, True) for id in (waiting.id, waiting.id, running.id)
    ]
    assert asks.next_record() == initial[1]["ask"]

    for _ in range(20):
        idle.begin_turn()
        idle.end_turn()
        assert not any(event["initial"] for event in expect(watcher, *TURN))

    with stopped(lab, watcher), stopped(lab, inbox), stopped(lab, asks):
        waiting.run_call(status="waiting")
        waiting.ask("Bash", command="second")
        lab.until(waiting.is_hook_ready)
    assert asks.next_record()["command"] == "second"
    assert up_to(watcher, "ask") == ["ask_closed", "ask"]
    in_inbox = expect(inbox, "waiting", "ask", "ask_closed", "ask")
    assert {event["session"] for event in in_inbox} == {waiting.id}


def test_after_an_overflow_it_misses_nothing(lab):
    agent = StandIn(lab)
    agent.begin_turn()
    old = CodexJournal(lab, age=9 * 24 * 3600).begin().turn("long ago")
    watcher = watch(lab)
    expect(watcher, "running")
    limit = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    noise = [os.open(agent.journal.path.with_name(name), os.O_WRONLY | os.O_CREAT) for name in "ab"]
    with stopped(lab, watcher):
        for count in range(limit + 2):
            os.write(noise[count % 2], b"x")
        agent.end_turn()
        unseen = ClaudeJournal(lab, cwd=PROJECT, age=0).turn("unseen")
        old.clock = time.time()
        old.turn("resumed")
    events = [watcher.next_record() for _ in range(12)]
    expected = {agent.id: TURN[1:], unseen.id: UNSEEN_RUN, old.id: UNSEEN_RUN}
    assert {id: [word(e) for e in events if e["session"] == id] for id in expected} == expected


def test_a_chat_in_cursors_editor_has_turns_but_no_process(lab):
    watcher = watch(lab)
    name = ".cursor/projects/app/agent-transcripts/chat-one/chat-one.jsonl"
    turn = '{"role":"user","content":"hi"}\n{"type":"turn_ended","status":"success"}\n'
    for _ in range(2):
        (lab.home / name).parent.mkdir(parents=True, exist_ok=True)
        with (lab.home / name).open("a") as transcript:
            transcript.write(turn)
        expect(watcher, "running", "turn_end completed", "finished")


def test_exec_and_notify_keep_text_out_of_command_lines(lab):
    lab.write("bin/notify-send", '#!/bin/sh\necho "$@" >> notified\n').chmod(0o755)
    runner = watch(lab, "--event", "turn_end", "--exec", "cat; exit 7")
    watch(lab, "--notify", env={"PATH": f"/home/dev/bin:{lab.env['PATH']}"})
    ringer = watch(lab, "--notify", tty=True)
    agent = StandIn(lab)
    title = "$(touch pwned) \x1b[31m"
    for _ in range(2):
        agent.begin_turn(title)
        agent.end_turn()
        assert runner.next_record()["title"] == title
    notified = lab.home / "notified"
    lab.until(lambda: notified.exists() and "Claude Code @1 is idle" in notified.read_text())
    lab.until(lambda: "\a" in ringer.stdout.so_far())
    assert "pwned" not in notified.read_text() and not (lab.home / "pwned").exists()
    assert "status 7" in runner.stderr.so_far()
    assert title not in ringer.stdout.so_far() and "turn ended, completed" in ringer.stdout.so_far()


def test_sessions_from_stdin_and_a_reader_that_leaves(lab):
    assert lab.run("monitor-watch", "-").check().stdout == ""
    watcher = watch(lab, "--format", "{session} {state}", "-")
    named, other = StandIn(lab), StandIn(lab)
    other.begin_turn()
    named.begin_turn()
    watcher.write(json.dumps({"session": named.id}) + "\n")
    assert watcher.next_line() == f"{named.id} running"
    assert len(lab.run("sh", "-c", "monitor-watch | head -n 1").records) == 1


def test_a_limit_ends_a_turn_of_opencode(lab):
    OpenCode(lab)
    watcher = watch(lab, "--event", "turn_end")
    lab.spawn("sh", "-c", f"opencode run '[[limit {int(time.time())}]]' </dev/null", cwd=PROJECT)
    [end] = expect(watcher, "turn_end error")
    assert end["error"].startswith("limit reached") and "scripted refusal" in end["error"]
