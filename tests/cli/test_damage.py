"""Damage costs only the records that it cut."""

import json
import os

import pytest

from cli.journals import (
    ClaudeJournal,
    CodexJournal,
    as_if_fresh,
    compress,
    entries,
    session_of,
    texts,
)


def cut_after(line, part):
    return line[: line.index(part) + len(part)]


# From the lines of prompts a, b and c: the file, the prompts that survive, the damaged lines.
DAMAGE = {
    "nuls before": (lambda a, b, c: a + b"\0" * 5000 + b + c, "abc", 1),
    "nuls for a newline": (lambda a, b, c: a[:-1] + b"\0\0" + b + c, "abc", 1),
    "nuls inside": (lambda a, b, c: a + b[:30] + b"\0" * 40 + b[70:] + c, "ac", 1),
    "nuls at the end": (lambda a, b, c: a + b + c + b"\0" * 99, "abc", 1),
    "fused": (lambda a, b, c: a[:-1] + b[:-1] + c, "abc", 1),
    "cut": (lambda a, b, c: a + b[:50] + b"\n" + c, "ac", 1),
    "cut in a string, fused": (lambda a, b, c: a + b[:30] + c, "ac", 1),
    "cut at a value, fused": (lambda a, b, c: a + cut_after(b, b'"message":') + c, "ac", 1),
    "cut last line": (lambda a, b, c: a + b + c[:-9], "ab", 1),
    "not records": (lambda a, b, c: a + b"oops\n[1]\n7\n" + b + c, "abc", 3),
    "deep nesting": (lambda a, b, c: a + b'{"a":' + b"[" * 99999 + b"\n" + b + c, "abc", 1),
    "no last newline": (lambda a, b, c: a + b + c[:-1], "abc", 0),
    "blank lines": (lambda a, b, c: b"\n" + a + b" \r\n\n" + b + c, "abc", 0),
    "crlf": (lambda a, b, c: (a + b + c).replace(b"\n", b"\r\n"), "abc", 0),
    "bom": (lambda a, b, c: b"\xef\xbb\xbf" + a + b + c, "abc", 0),
    "spacing": (lambda a, b, c: (a + b + c).replace(b'":', b'"\t: '), "abc", 0),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_damage(home, name):
    spoil, kept, damaged = DAMAGE[name]
    journal = ClaudeJournal(home)
    journal.append(spoil(*map(journal.prompt_line, "abc")))
    session = as_if_fresh(home)[journal.id]
    assert (session["prompts"], session["damaged"]) == (len(kept), damaged)
    assert texts(home, journal.id) == list(kept)


def test_a_record_cut_at_any_byte_spares_the_next(home):
    journal = ClaudeJournal(home)
    victim = journal.prompt_line([{"type": "text", "text": 'a "{b}" \\ é'}], origin={"kind": "x"})
    sizes = range(1, len(victim) - 1)
    for size in sizes:
        journal.append(victim[:size] + journal.prompt_line(str(size)))
    assert texts(home, journal.id, "prompt,signal") == [str(size) for size in sizes]
    assert session_of(home, journal)["damaged"] == len(sizes)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        (b"\xff", "\ufffd"),
        (b"\xc3", "\ufffd"),
        (rb"\ud83d", "\ufffd"),
        (rb"\ude00\ud83d\ude00", "\ufffd😀"),
        ("\u2028".encode(), "\u2028"),
        (rb"\u0000", "\0"),
    ],
)
def test_odd_characters_keep_their_record(home, written, read):
    journal = ClaudeJournal(home)
    journal.append(journal.prompt_line("a@b").replace(b"@", written))
    (entry,) = entries(home, journal.id)
    assert (entry["text"], entry["chars"]) == (f"a{read}b", len(read) + 2)
    assert session_of(home, journal)["title"] == f"a{read}b"


def test_whole_record_after_a_run_of_nuls_in_codex(home):
    journal = CodexJournal(home).append(b"\0" * 100).begin().append(b"\0" * 100).turn("go")
    session = session_of(home, journal)
    assert (session["cwd"], session["prompts"], session["damaged"]) == ("/src/app", 1, 2)


def test_values_of_the_wrong_type_are_skipped(home):
    journal = ClaudeJournal(home).turn("go")
    for odd in None, 1e300, -5, "text", [[]], {"a": 1}:
        journal.append(journal.record("assistant", message=odd, cwd=None, timestamp=odd))
        journal.reply(content=odd, usage={"input_tokens": odd}, stop_reason=odd)
    assert session_of(home, journal)["tokens"]["input"] == 100
    assert texts(home, journal.id) == ["go"]


@pytest.mark.parametrize("time, printed", [(253402300799999, "9999-12-31T23:59:59Z"), (2**63 - 1, None)])
def test_absurd_times(home, time, printed):
    record = {"acp": "prompt", "time": time, "text": "go"}
    home.write(".local/state/agent-monitor/transcripts/cursor/session.jsonl", json.dumps(record))
    assert [entry["time"] for entry in entries(home, "session")] == [printed]
    assert (printed or "")[:10] in home.run("monitor-tail", "--table", "session").check().stdout


def test_quoted_token_counts_are_counted(home):
    journal = ClaudeJournal(home).turn("go")
    journal.reply(content="more", usage={"input_tokens": "23"})
    assert session_of(home, journal)["tokens"]["input"] == 123


@pytest.mark.parametrize(
    "make",
    [os.mkdir, os.mkfifo, lambda path: path.symlink_to(path)],
    ids=["folder", "pipe", "loop"],
)
def test_unreadable_journal_gets_one_line(home, make):
    good, bad = ClaudeJournal(home).turn("go"), ClaudeJournal(home)
    make(bad.path)
    result = home.run("monitor-ls")
    assert (result.status, [session["id"] for session in result.records]) == (2, [good.id])
    assert result.stderr.count("\n") == 1 and str(bad.path) in result.stderr
    result = home.run("monitor-tail", bad.id)
    assert result.status == 2 and bad.id in result.stderr


def test_spoilt_compressed_journal_gets_one_line(home):
    good, bad = CodexJournal(home).begin().turn("go"), CodexJournal(home)
    home.write(f"{bad.path}.zst", "not compressed")
    for _ in "cold", "indexed":
        result = home.run("monitor-ls")
        assert (result.status, [session["id"] for session in result.records]) == (2, [good.id])
        assert result.stderr.count("\n") == 1 and str(bad.path) in result.stderr


def test_cut_compressed_journal_is_not_taken_for_whole(home):
    journal = CodexJournal(home).begin().turn("go")
    compress(home, journal.path)
    os.truncate(f"{journal.path}.zst", 100)
    result = home.run("monitor-ls")
    assert journal.id in result.stderr or result.records[0]["damaged"] > 0
