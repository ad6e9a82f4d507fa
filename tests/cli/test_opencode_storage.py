"""The files that OpenCode 1.1.65 wrote, alone and beside a database."""

import json
import shutil
import time

import pytest

from cli.journals import as_if_fresh, entries, everything, listing, texts, wait_until_asleep
from cli.opencode_db import FOLDER, Conversation, Database

PLAIN = "ses_d1f03a671ffe4TsdPE9XI3D0EP"
FORK = "ses_d1f039d64ffeE9aBteKaI8nABR"
PARENT = "ses_d1f03952bffeFRjoUR5U7w3UKJ"
CHILD = "ses_d1f0393beffePkvh8ZTxIvpJOh"
FAILED = "ses_d1f038bcaffe2Msosi0uEHY3w1"
ALL = {PLAIN, FORK, PARENT, CHILD, FAILED}


@pytest.fixture
def storage(home):
    home.add_captures("opencode-1.1")
    return home.home / FOLDER / "storage"


def file_of(storage, session):
    [path] = storage.glob(f"session/*/{session}.json")
    return path


def last_message(storage, session):
    return max((storage / "message" / session).iterdir())


def edit(path, **fields):
    content = json.loads(path.read_text()) | fields
    path.write_text(json.dumps({name: value for name, value in content.items() if value}))


def add_projects(database, storage, later_by=0):
    """An import keeps their times. Without one, they are made when OpenCode next runs there."""
    for path in storage.glob("project/*.json"):
        created = json.loads(path.read_text())["time"]["created"] + later_by
        columns = "id, time_created, time_updated, worktree, sandboxes"
        database.execute(f"INSERT INTO project ({columns}) VALUES (?, ?, 0, '', '')", path.stem, created)


def test_sessions(home, storage):
    sessions = as_if_fresh(home)
    fields = ("prompts", "outcome", "parent", "cost_usd", "total_cost_usd")
    assert {id: tuple(row[name] for name in fields) for id, row in sessions.items()} == {
        PLAIN: (1, "completed", None, 0.0018, 0.0018),
        FORK: (1, "completed", None, 0.0009, 0.0009),
        PARENT: (1, "completed", None, 0.0018, 0.0027),
        CHILD: (0, "completed", PARENT, 0.0009, 0.0009),
        FAILED: (1, "error", None, 0, 0),
    }
    wanted = {"title": "Echo: hello", "cwd": "/home/dev/project", "journal": str(file_of(storage, PLAIN))}
    assert wanted.items() <= sessions[PLAIN].items()
    assert {id: listing(home, id)[0] for id in sessions} == sessions


def test_conversations(home, storage):
    assert [(row["kind"], row["text"].strip()) for row in entries(home, PLAIN)] == [
        ("prompt", "hello [[run echo hi]]"),
        ("reply", "Working on it."),
        ("tool_call", "echo hi"),
        ("tool_result", "hi"),
        ("reply", "Result: hi"),
        ("turn_end", ""),
    ]
    assert texts(home, FORK, "prompt", "--inherited") == [*texts(home, PLAIN), "\nforked"]
    for _ in "cold", "indexed":
        assert [hit["session"] for hit in home.run("monitor-grep", "Result: hi").records] == [PLAIN]
        [usage] = home.run("monitor-usage", "--by", "agent").check().records
        assert usage["cost_usd"] == pytest.approx(6 * 0.0009)


def test_1_0_says_only_in_a_part_why_a_step_ended(home, storage):
    before = everything(home)
    for path in storage.glob("message/*/*.json"):
        edit(path, finish=None)
    assert as_if_fresh(home) == before


def test_an_open_turn_may_be_running_and_is_followed(home, storage):
    step = last_message(storage, PLAIN)
    ended = step.read_text()
    edit(step, finish=None, time={"created": json.loads(ended)["time"]["created"]})
    session = everything(home)[PLAIN]
    assert (session["outcome"], session["evidence"]) == (None, "guess")
    follower = home.spawn("monitor-tail", "-f", "-n", "1", PLAIN)
    assert follower.next_record()["kind"] == "reply"
    wait_until_asleep(follower)
    step.write_text(ended)
    assert follower.next_record()["kind"] == "turn_end"
    assert as_if_fresh(home)[PLAIN]["outcome"] == "completed"


def test_damage_is_counted(home, storage):
    last_message(storage, PLAIN).write_text("{")
    file_of(storage, FAILED).write_text("")
    sessions = as_if_fresh(home)
    assert [(sessions[id]["prompts"], sessions[id]["damaged"]) for id in (PLAIN, FAILED)] == [(1, 1), (1, 0)]


def test_a_session_in_two_projects_is_listed_once(home, storage):
    shutil.copy(file_of(storage, PLAIN), storage / "session/global")
    assert everything(home).keys() == ALL


def test_the_database_wins(home, storage):
    database = Database(home)
    add_projects(database, storage, later_by=1)
    Conversation(database, id=PLAIN, title="Newer")
    sessions = as_if_fresh(home)
    assert sessions.keys() == ALL
    assert (sessions[PLAIN]["title"], sessions[PLAIN]["journal"]) == ("Newer", str(database.path))
    assert listing(home, PLAIN) == [sessions[PLAIN]]


def test_what_was_imported_and_then_deleted_stays_away(home, storage):
    for id in ALL:
        # One was written after the import, by an old release that is still in use.
        updated = time.time() + (60 if id == FORK else -60)
        times = json.loads(file_of(storage, id).read_text())["time"]
        edit(file_of(storage, id), time=times | {"updated": int(updated * 1000)})
    add_projects(Database(home), storage)
    assert as_if_fresh(home).keys() == {FORK}
    assert home.run("monitor-tail", PLAIN).status == 2


def test_resuming_is_refused(home, storage):
    edit(file_of(storage, PLAIN), directory=str(home.home))
    for command in ("monitor-send", PLAIN, "more"), ("monitor-open", "--print", PLAIN):
        refusal = home.run(*command)
        assert refusal.status == 3 and "before 1.2" in refusal.stderr


def test_deleting_takes_every_file_of_the_family_and_no_other(home, storage):
    kept = everything(home)[FORK]
    home.run("monitor-rm", "--yes", PLAIN, PARENT, FAILED).check()
    assert everything(home) == {FORK: kept}
    strangers = [
        path.relative_to(storage).parts[0]
        for path in storage.rglob("*.json")
        if FORK not in path.name + path.read_text()
    ]
    assert strangers == ["project"] * 2


def test_deleting_an_imported_session_takes_its_files_too(home, storage):
    database = Database(home)
    Conversation(database, id=PLAIN)
    script = '#!/bin/sh\nsqlite3 "$OPENCODE_DB" "DELETE FROM session WHERE id = \'$3\'"\n'
    home.write("bin/opencode", script).chmod(0o755)
    home.env["PATH"] += f":{home.home}/bin"
    home.run("monitor-rm", "--yes", PLAIN).check()
    assert everything(home).keys() == ALL - {PLAIN}
    assert list(storage.rglob(f"{PLAIN}*")) == []
