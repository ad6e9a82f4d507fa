"""Full and read-only disks, agents that fall silent, a clock that is set back, and strangers."""

import json
import os
import re
import socket
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from cli.journals import HOUR, ClaudeJournal, answers, state_of, timestamp
from lab.agents import Claude
from lab.hosted import Hosted
from lab.sandboxed import SOURCE
from lab.session import outcome
from lab.stand_in import StandIn

STATE = ".local/state/agent-monitor"
CACHE = ".cache/agent-monitor"


def on_small_disk(lab, folder, options="size=1m"):
    lab.sh(f"mkdir -p {folder} && mount -t tmpfs -o mode=700,{options} tmpfs {folder}").check()


def fill(lab, folder):
    assert "No space left" in lab.sh(f"cat /dev/zero > {folder}/filler").stderr


@pytest.mark.parametrize("trouble", ["read-only", "full", "full from the start"])
def test_a_cache_that_takes_no_writes(lab, trouble):
    on_small_disk(lab, CACHE)
    journal = ClaudeJournal(lab).turn("the first")
    if trouble != "full from the start":
        answers(lab)
    if trouble == "read-only":
        lab.sh(f"mount --bind -o remount,ro {CACHE} && ! touch {CACHE}/file").check()
    else:
        fill(lab, CACHE)
    journal.turn("the second")
    troubled = answers(lab)
    lab.sh(f"umount {CACHE}").check()
    assert troubled == answers(lab) and troubled[0][0]["prompts"] == 2


def test_a_prompt_that_cannot_be_stored_is_not_called_queued(lab):
    on_small_disk(lab, STATE)
    session = Hosted.at_rest(Claude(lab))
    with session.busy():
        assert outcome(session.send("is kept")) == (0, "queued")
        fill(lab, STATE)
        for _ in range(20):  # Until the audit log's last page is full too.
            result = session.send("is refused")
            assert outcome(result) == (2, "refused")
            assert re.search("the prompt is not queued: .*; free some space", result.stderr)
        assert "cannot write the audit log" in result.stderr
        assert session.record()["queued"] == 1
        lab.sh(f"rm {STATE}/filler").check()
        assert outcome(session.send("comes later")) == (0, "queued")
    session.wait_for_last_prompts("is kept", "comes later")
    assert not lab.heard("is refused")
    lab.sh(f"jq -e .action {STATE}/audit.jsonl").check()


def test_nor_is_one_for_which_no_file_can_be_made(lab):
    agent = StandIn(lab)
    agent.begin_turn()
    on_small_disk(lab, STATE, "nr_inodes=1")
    result = lab.run("monitor-send", agent.id, "hello")
    assert outcome(result) == (2, "refused") and "the prompt is not queued" in result.stderr
    assert [session["state"] for session in lab.run("monitor-ls").records] == ["running"]


def test_a_queue_goes_on_once_the_disk_has_room_again(lab):
    on_small_disk(lab, STATE)
    session = Hosted.at_rest(Claude(lab))
    with session.busy():
        assert outcome(session.send("is kept")) == (0, "queued")
        fill(lab, STATE)
    lab.until(lambda: '"dequeue"' in lab.sh(f"cat {STATE}/audit.jsonl").stdout)
    assert session.record()["queued"] == 1
    lab.sh(f"rm {STATE}/filler").check()
    session.wait_for_last_prompts("is kept")


@pytest.mark.threaded
def test_silent_agents_are_listed_as_guesses(lab):
    ids = lab.spawn("python3", SOURCE / "tests/lab/silence.py").next_record()
    sessions = lab.run("monitor-ls", env={"AGENT_MONITOR_PATIENCE": None}).check().records
    assert {one["agent"]: (one["id"], one["state"], one["evidence"]) for one in sessions} == {
        agent: (id, "waiting" if agent == "lunos" else "running", "guess")
        for agent, id in ids.items()
    }
    mistake = lab.run("monitor-ls", env={"AGENT_MONITOR_PATIENCE": "long"})
    assert mistake.status == 2 and "AGENT_MONITOR_PATIENCE: 'long' is not a dur" in mistake.stderr


@pytest.mark.optimised
def test_watching_and_approving_outlast_a_clock_that_is_set_back(lab):
    lab.write("clock", "+1h")
    lab.env |= {
        "LD_PRELOAD": "/usr/$LIB/faketime/libfaketimeMT.so.1",
        "FAKETIME_TIMESTAMP_FILE": "/home/dev/clock",
        "FAKETIME_NO_CACHE": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        "NO_FAKE_STAT": "1",
    }
    agent = StandIn(lab)
    agent.clock_error = HOUR
    agent.begin_turn()
    agent.ask("Bash", command="make")
    lab.until(agent.is_hook_ready)
    watcher = lab.spawn("monitor-watch", "--event", "ask,turn_end")
    since = watcher.next_record()["ask"]["since"]
    lab.write("next", "+0").replace(lab.home / "clock")
    agent.clock_error = 0
    assert since > lab.run("date", "-u", "+%FT%TZ").stdout

    approver = lab.spawn("monitor-approve", agent.id)
    assert agent.decision()["behavior"] == "allow"
    agent.run_call()
    assert outcome(approver.wait()) == (0, "approved")
    agent.end_turn()
    assert watcher.next_record()["event"] == "turn_end"
    brief = ClaudeJournal(lab, age=0).turn("came and went")
    assert watcher.next_record()["session"] == brief.id


def test_a_wait_is_not_ended_by_a_turn_from_before_the_clock_was_set_back(lab):
    lab.write("open", "")
    session = Hosted.at_rest(Claude(lab), text="[[gate open]]")
    session.end_host()
    [journal] = lab.home.glob(f".claude/projects/*/{session.id}.jsonl")

    def later(found):
        return timestamp(datetime.fromisoformat(found[0]).timestamp() + HOUR)

    journal.write_text(re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+Z", later, journal.read_text()))
    for _ in range(2):
        (lab.home / "open").unlink()
        receipt = session.send("[[gate open]]").check().stdout
        assert lab.run("monitor-wait", "--timeout", "1s", stdin=receipt).status == 124
        lab.write("open", "")
        assert lab.run("monitor-wait", stdin=receipt).check().records[0]["outcome"] == "completed"


def test_a_session_that_a_newer_version_hosted_is_not_resumed(lab):
    session = Hosted.at_rest(Claude(lab))
    session.end_host()
    [note] = (state_of(lab) / "hosted").iterdir()
    note.write_text(newer := json.dumps(json.loads(note.read_text()) | {"v": 2}))
    result = session.send("hello again")
    assert outcome(result) == (2, "refused") and "a newer agent-monitor" in result.stderr
    assert note.read_text() == newer


@contextmanager
def as_stranger():
    """A socket remembers who was in effect when it connected or began to listen."""
    if os.geteuid() != 0:
        pytest.skip("only root can be another user")
    os.seteuid(65534)
    try:
        yield
    finally:
        os.seteuid(0)


def test_a_strangers_decision_is_not_taken(lab):
    agent = StandIn(lab)
    agent.begin_turn()
    agent.ask("Bash", command="make")
    lab.until(agent.is_hook_ready)
    [path] = (state_of(lab) / "run/asks").glob("*.sock")
    assert path.stat().st_mode & 0o777 == 0o600
    with TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as client:
        os.link(path, door := Path(folder, "door"))
        for opened in door, door.parent:
            opened.chmod(0o777)
        with as_stranger():
            client.connect(str(door))
        client.settimeout(60)
        assert client.recv(1) == b""
    lab.spawn("monitor-approve", "--deny", agent.id)
    assert agent.decision()["behavior"] == "deny"


def test_a_stranger_in_a_bridges_place_is_told_nothing(lab):
    pid = StandIn(lab).pid
    (folder := state_of(lab) / "run/bridges").mkdir(parents=True)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(folder / f"omp-{pid}.sock"))
        with as_stranger():
            server.listen()
        lab.run("monitor-ls").check()
        server.settimeout(60)
        with server.accept()[0] as connection:
            assert connection.recv(1) == b""
