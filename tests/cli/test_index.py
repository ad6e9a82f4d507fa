"""Whatever happens to the journals or the cache, the index says what a new one would."""

import os
import shutil
import stat

import pytest

from cli.journals import (
    DAY,
    ClaudeJournal,
    CodexJournal,
    as_if_fresh,
    cache_of,
    everything,
    listed,
    session_of,
    state_of,
    texts,
    wait_until_stamp_holds,
)


@pytest.fixture(params=["claude", "codex"])
def journal(request, home):
    journal = ClaudeJournal(home) if request.param == "claude" else CodexJournal(home).begin()
    journal.turn("first " + "." * 600).turn("second", "A reply. " * 100)
    assert everything(home)[journal.id]["prompts"] == 2
    return journal


def test_growth(home, journal):
    journal.prompt("third")
    assert as_if_fresh(home)[journal.id]["outcome"] == "killed"
    journal.reply()
    session = as_if_fresh(home)[journal.id]
    assert (session["prompts"], session["tokens"]["output"]) == (3, 60)


def test_only_new_bytes_are_read(home, journal):
    def bytes_read(command):
        return int(home.sh(f"{command} >/dev/null; grep rchar /proc/$$/io; true").stdout.split()[1])

    for number in range(50):
        journal.call(f"call{number}", "ls").result(f"call{number}", "x" * 100_000)
    commands = "monitor-ls", "monitor-usage"
    assert all(bytes_read(command) > 5_000_000 for command in commands)
    journal.turn("third")
    for command in *commands, f"monitor-tail -n 2 {journal.id}":
        assert bytes_read(command) < 1_000_000, command


def test_shrinking(home, journal):
    content = journal.path.read_bytes()
    os.truncate(journal.path, content.rindex(b"\n", 0, content.index(b"second")) + 1)
    assert as_if_fresh(home)[journal.id]["prompts"] == 1


@pytest.mark.parametrize("word", [b"FIRST", b"FIRST and longer"])
@pytest.mark.parametrize("is_in_place", [False, True])
def test_rewriting_with_the_old_time(home, journal, word, is_in_place):
    before = journal.path.stat()
    wait_until_stamp_holds(home, journal.path)
    everything(home)
    content = journal.path.read_bytes().replace(b"first", word)
    (journal.path.write_bytes if is_in_place else journal.replace)(content)
    os.utime(journal.path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert as_if_fresh(home)[journal.id]["title"].startswith("FIRST")


def test_deletion_leaves_no_session(home, journal):
    journal.path.unlink()
    assert as_if_fresh(home) == {}


@pytest.mark.parametrize(
    "spoil",
    [
        lambda old: b"",
        lambda old: b"no database" * 999,
        lambda old: old[: len(old) // 2],
        lambda old: old[:8192].ljust(len(old), b"\xff"),
    ],
    ids=["empty", "foreign", "cut", "overwritten"],
)
def test_corrupt_cache(home, journal, spoil):
    before = everything(home)
    for path in cache_of(home).iterdir():
        path.write_bytes(spoil(path.read_bytes()))
    assert as_if_fresh(home) == before


def test_unwritable_cache(home, journal):
    before = everything(home)
    home.env["XDG_CACHE_HOME"] = str(home.write("a-file", ""))
    assert everything(home) == before
    assert len(texts(home, journal.id)) == 2


def files_of_ours(home):
    folders = cache_of(home), state_of(home)
    return [path for folder in folders for path in (folder, *folder.rglob("*"))]


def test_it_keeps_no_conversation(home, journal):
    journal.prompt("SECRET").call("c", "echo SECRET").result("c", "SECRET").reply("SECRET")
    journal.prompt("SECRET").call("open", "echo SECRET")
    everything(home)
    kept = b"".join(path.read_bytes() for path in files_of_ours(home) if path.is_file())
    assert b"first" in kept
    assert b"SECRET" not in kept


def test_our_files_are_private(home):
    ClaudeJournal(home).turn("go")
    home.sh("umask 0 && monitor-ls").check()
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in files_of_ours(home)}
    assert modes == {(True, 0o700), (False, 0o600)}


def test_reading_changes_nothing_of_the_agents(home):
    def theirs():
        paths = (path for name in (".claude", ".codex") for path in (home.home / name).rglob("*"))
        return {path: path.stat().st_ctime_ns for path in paths}

    home.add_captures("claude-code", "codex")
    before = theirs()
    home.sh("monitor-ls --all --archived | monitor-tail --all --subagents").check()
    assert theirs() == before


def test_numbers_outlive_the_cache_and_are_never_reused(home):
    first = ClaudeJournal(home).turn("one")
    assert session_of(home, first)["n"] == 1
    second = ClaudeJournal(home).turn("two")
    assert session_of(home, second)["n"] == 2
    shutil.rmtree(cache_of(home))
    second.path.unlink()
    assert session_of(home, ClaudeJournal(home).turn("three"))["n"] == 3
    assert listed(home, "@1") == [first.id]
    assert home.run("monitor-ls", "@2").status == 2


def test_only_recent_sessions_that_are_printed_get_numbers(home):
    old = ClaudeJournal(home, age=2 * DAY).turn("old")
    ClaudeJournal(home, age=60).turn("not printed")
    printed = ClaudeJournal(home).turn("printed")
    assert session_of(home, old)["n"] is None
    assert session_of(home, printed)["n"] == 1
