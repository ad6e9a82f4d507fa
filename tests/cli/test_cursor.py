"""Cursor cannot be installed, so these files follow what public readers of its formats describe."""

import json

import pytest

from cli.journals import wait_until_stamp_holds

CHAT = "c0ffee00-0000-4000-8000-000000000001"
CHILD = "c0ffee00-0000-4000-8000-000000000002"
TRANSCRIPTS = ".cursor/projects/srv-shop/agent-transcripts"
NESTED = f"{TRANSCRIPTS}/{CHAT}/{CHAT}.jsonl"


def user(text):
    block = {"type": "text", "text": f"<timestamp>noon</timestamp>\n<user_query>\n{text}\n</user_query>"}
    return {"role": "user", "message": {"content": [block]}}


def assistant(*blocks):
    return {"role": "assistant", "message": {"content": list(blocks)}}


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


REPLY = assistant({"type": "text", "text": "All green."})
CALL = assistant({"type": "tool_use", "name": "Shell", "input": {"command": "make test"}})


def write_meta(home, folder=".cursor/chats/0123abcd", **fields):
    meta = {"cwd": "/srv/shop", "hasConversation": True, **fields}
    home.write(f"{folder}/{CHAT}/meta.json", json.dumps(meta, indent=2))


def listing(home, *options, env=None):
    return home.run("monitor-ls", "--all", *options, env=env).check().records


def entries(home, *options):
    records = home.run("monitor-tail", *options, CHAT).check().records
    return [(entry["kind"], entry["text"]) for entry in records]


def test_a_transcript_is_joined_to_its_meta_file(home):
    home.write(NESTED, lines(user("run the tests"), CALL, REPLY, {"type": "turn_ended", "status": "success"}))
    write_meta(home, title="Test run")
    [session] = listing(home)
    wanted = {"agent": "cursor", "title": "Test run", "cwd": "/srv/shop", "prompts": 1,
              "outcome": "completed", "tokens": None, "cost_usd": None, "total_cost_usd": None}
    assert {key: session[key] for key in wanted} == wanted
    assert entries(home) == [("prompt", "run the tests"), ("tool_call", "make test"),
                             ("reply", "All green."), ("turn_end", "")]


@pytest.mark.parametrize("folder", [".cursor/chats/0123abcd", ".cursor/acp-sessions"])
def test_a_meta_file_that_comes_last(home, folder):
    home.write(f"{folder}/{CHAT}/store.db", "")
    home.write(NESTED, lines(user("run the tests"), REPLY))
    child = home.write(f"{TRANSCRIPTS}/{CHAT}/subagents/{CHILD}.jsonl", lines(user("help"), REPLY))
    wait_until_stamp_holds(home, child)
    assert [s["cwd"] for s in listing(home, "--subagents")] == [None, None]
    write_meta(home, folder)
    assert [s["cwd"] for s in listing(home, "--subagents")] == ["/srv/shop", "/srv/shop"]


def test_a_changed_meta_file_shows_although_the_transcript_is_indexed(home):
    home.write(NESTED, lines(user("run the tests"), REPLY))
    assert [(s["title"], s["cwd"]) for s in listing(home)] == [("run the tests", None)]
    write_meta(home, title="New Agent")
    assert [(s["title"], s["cwd"]) for s in listing(home)] == [("run the tests", "/srv/shop")]
    write_meta(home, title="Renamed")
    assert listing(home)[0]["title"] == "Renamed"


@pytest.mark.parametrize(
    "last, state, outcome, evidence",
    [
        (REPLY, "finished", "completed", "journal"),
        ({"type": "turn_ended", "status": "aborted"}, "finished", "interrupted", "journal"),
        ({"type": "turn_ended", "status": "error", "error": "User aborted request"}, "finished", "interrupted", "journal"),
        ({"type": "turn_ended", "status": "error", "error": "No quota"}, "failed", "error", "journal"),
        (CALL, "finished", None, "guess"),  # The editor may be running it.
    ],
)
def test_how_a_turn_ended(home, last, state, outcome, evidence):
    home.write(NESTED, lines(user("go"), last))
    [session] = listing(home)
    assert (session["state"], session["outcome"], session["evidence"]) == (state, outcome, evidence)


@pytest.mark.parametrize(
    "name, content",
    [
        ("jsonl", lines({"role": "user", "content": "<user_query>naïve\nfix</user_query>"},
                        {"role": "assistant", "content": "Done."})),
        ("txt", "user:\n<user_query>\nnaïve\nfix\n</user_query>\n\nassistant:\nDone.\n"),
    ],
)
def test_older_formats(home, name, content):
    home.write(f"{TRANSCRIPTS}/{CHAT}.{name}", content)
    [session] = listing(home)
    assert (session["prompts"], session["outcome"], session["damaged"]) == (1, "completed", 0)
    assert entries(home) == [("prompt", "naïve\nfix"), ("reply", "Done.")]


def test_subagents_stand_under_their_parent(home):
    home.write(NESTED, lines(user("delegate"), REPLY))
    home.write(f"{TRANSCRIPTS}/{CHAT}/subagents/{CHILD}.jsonl", lines(user("look around"), REPLY))
    write_meta(home)
    assert [s["subagents"] for s in listing(home)] == [1]
    child = listing(home, "--subagents")[1]
    assert (child["id"], child["parent"], child["prompts"], child["cwd"]) == (CHILD, CHAT, 0, "/srv/shop")
    assert home.run("monitor-ls", CHILD).check().records == [child]


def test_a_session_with_only_a_meta_file_in_a_relocated_folder(home):
    write_meta(home, folder="elsewhere/acp-sessions", title="From an editor")
    moved = {"CURSOR_CONFIG_DIR": str(home.home / "elsewhere")}
    assert listing(home) == []
    [session] = listing(home, env=moved)
    assert (session["title"], session["damaged"], session["cost_usd"]) == ("From an editor", 0, None)


def test_following(home):
    path = home.write(NESTED, lines(user("go")))
    follower = home.spawn("monitor-tail", "-f", CHAT)
    assert follower.next_record()["text"] == "go"
    with path.open("a") as transcript:
        transcript.write(lines(REPLY))
    assert follower.next_record()["text"] == "All green."


def test_deleting_takes_the_chat_too_but_spares_a_turn_that_may_be_running(home):
    write_meta(home)
    home.write(f"{TRANSCRIPTS}/{CHAT}/subagents/{CHILD}.jsonl", lines(user("look"), REPLY))
    home.write(NESTED, lines(user("run the tests"), CALL))
    assert home.run("monitor-rm", "--yes", CHAT).status == 3
    home.write(NESTED, lines(user("run the tests"), REPLY))
    home.run("monitor-rm", "--yes", CHAT).check()
    assert [path for path in (home.home / ".cursor").rglob("*") if path.is_file()] == []
