"""Journals that the real agents wrote, and a generated corpus, give their known answers."""

import json
import sys
from pathlib import Path

import pytest

from cli.journals import as_if_fresh, entries, everything, listing, texts, wait_until_asleep
from lab.home import CAPTURES, CHECKOUT

# The folder under captures/, and the agent's name.
AGENTS = {
    "claude-code": "claude",
    "codex": "codex",
    "opencode": "opencode",
    "omp": "omp",
    "pi": "pi",
}
IN_FILES = [captures for captures in AGENTS if (CAPTURES / captures / "home").exists()]
OUTCOMES = {"finished": "completed", "failed": "error"}


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def expected_of(captures):
    return read_lines(CAPTURES / captures / "expected.jsonl")


@pytest.mark.parametrize("captures", AGENTS)
def test_sessions(home, captures):
    home.add_captures(captures)
    sessions = as_if_fresh(home)
    assert sessions.keys() == {expected["id"] for expected in expected_of(captures)}
    for expected in expected_of(captures):
        session = sessions[expected["id"]]
        outcome = OUTCOMES.get(expected["ended"], expected["ended"])
        wanted = {
            "agent": AGENTS[captures],
            "cwd": expected["cwd"],
            "prompts": len(expected["typed_prompts"]),
            "outcome": outcome,
            "state": "failed" if outcome in ("error", "killed") else "finished",
            "tokens": {"cache_write": 0} | expected["tokens"],
            "parent": expected["parent"],
            "forked_from": expected.get("forked_from"),
            "archived": expected.get("archived", False),
            "damaged": 0,
        }
        if title := expected.get("custom_title", expected.get("title")):
            wanted["title"] = title
        assert {name: session[name] for name in wanted} == wanted, expected["scenario"]
        assert (session["error"] is not None) == (outcome == "error")


@pytest.mark.parametrize("is_indexed", [False, True])
@pytest.mark.parametrize("captures", AGENTS)
def test_entries(home, captures, is_indexed):
    home.add_captures(captures)
    if is_indexed:
        everything(home)
    for expected in expected_of(captures):
        id, typed = expected["id"], expected["typed_prompts"]
        assert texts(home, id) == typed
        assert texts(home, id, "command") == expected.get("typed_commands", [])
        assert set(expected.get("peer_messages", [])) <= set(texts(home, id, "signal"))
        whole = entries(home, "--all", "--inherited", "--kind", "prompt", id)
        assert [(entry["text"], "inherited" in entry) for entry in whole] == [
            *((text, True) for text in expected.get("inherited_prompts", [])),
            *((text, False) for text in typed),
        ]


@pytest.mark.parametrize("captures", AGENTS)
def test_a_session_is_the_same_by_name_as_in_the_whole_listing(home, captures):
    home.add_captures(captures)
    named = {row["id"]: listing(home, row["id"])[0] for row in expected_of(captures)}
    assert named == as_if_fresh(home)


@pytest.mark.parametrize("captures", IN_FILES)
def test_journals_that_are_followed_as_they_grow(home, captures):
    home.add_captures(captures)
    for id, session in everything(home).items():
        path = Path(session["journal"])
        # A fork starts with its whole copy, and a compressed journal never grows.
        if session["forked_from"] or path.suffix != ".jsonl":
            continue
        wanted, content = entries(home, "--all", id), path.read_bytes()
        # omp's header is on its second line.
        header = max(content.find(b'{"type":"session",'), 0)
        path.write_bytes(content[: content.index(b"\n", header) + 1])
        follower = home.spawn("monitor-tail", "-f", "--all", id)
        with path.open("ab", buffering=0) as file:
            for start in range(file.tell(), len(content), 700):
                wait_until_asleep(follower)
                file.write(content[start : start + 700])
        followed = [follower.next_record() for _ in wanted]
        follower.close()
        assert [row | {"seq": 0} for row in followed] == [row | {"seq": 0} for row in wanted]


@pytest.mark.threaded
def test_corpus(home):
    corpus = home.home / "corpus"
    generator = CHECKOUT / "tests/bench/make_corpus.py"
    home.run(sys.executable, "-B", generator, corpus, "--sessions", "30").check()
    home.env |= {"HOME": str(corpus), "XDG_CACHE_HOME": str(home.home / ".cache")}
    truth = [row for row in read_lines(corpus / "truth.jsonl") if row["agent"] in AGENTS.values()]
    sessions = as_if_fresh(home)
    assert sessions.keys() == {row["id"] for row in truth}
    for row in truth:
        wanted = {name: row[name] for name in "agent cwd model parent prompts tokens".split()}
        wanted |= {name: row[name][:19] + "Z" for name in ("started", "updated")}
        assert {name: sessions[row["id"]][name] for name in wanted} == wanted
