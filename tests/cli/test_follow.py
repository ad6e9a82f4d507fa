"""monitor-tail -f gives each entry once, whatever happens to the journal."""

import os
import signal

import pytest

from cli.journals import ClaudeJournal, CodexJournal, compress, wait_until_asleep


class Follower:
    """Follows prompts and signals. Each test ends on a new one, so a repeat cannot go unseen."""

    def __init__(self, home, *arguments):
        self.process = home.spawn("monitor-tail", "-f", "--kind", "prompt,signal", *arguments)
        self.seqs = {}

    def expect(self, *texts):
        for text in texts:
            entry = self.process.next_record()
            assert entry["text"] == text
            assert entry["seq"] > self.seqs.get(entry["session"], -1)
            self.seqs[entry["session"]] = entry["seq"]
        assert self.process.stderr.so_far() == ""
        return self

    def settle(self):
        wait_until_asleep(self.process)


@pytest.fixture(params=["claude", "codex"])
def journal(request, home):
    journal = ClaudeJournal(home) if request.param == "claude" else CodexJournal(home).begin()
    return journal.turn("one").turn("two")


@pytest.fixture
def codex(home):
    return CodexJournal(home, age=60).begin().turn("one").turn("two")


def test_appends_during_and_after_the_start(home, journal):
    follower = Follower(home, "--all", journal.id)
    words = [str(number) for number in range(300)]
    for word in words:
        journal.turn(word)
    follower.expect("one", "two", *words)
    journal.turn("same").turn("same").turn("last")
    follower.expect("same", "same", "last")


def test_half_written_lines_wait(home):
    journal = ClaudeJournal(home).turn("one")
    line = journal.prompt_line("two")
    journal.append(line[:40])
    follower = Follower(home, journal.id).expect("one")
    for piece in line[40:-1], b"\n":
        follower.settle()
        journal.append(piece)
    journal.append(line[:40]).turn("after a crash")
    follower.expect("two", "after a crash")


@pytest.mark.parametrize("padding", [b"", b'{"type":"padding"}\n' * 50], ids=["same", "shifted"])
def test_replacement(home, journal, padding):
    follower = Follower(home, "-n", "1", journal.id).expect("two")
    first, rest = journal.path.read_bytes().split(b"\n", 1)
    for word, head in ("three", padding), ("four", b""):
        size = journal.path.stat().st_size
        rest += journal.turn(word).path.read_bytes()[size:]
        journal.replace(first + b"\n" + head + rest)
        follower.expect(word)
    journal.turn("last")
    follower.expect("last")


def test_truncation(home, journal):
    follower = Follower(home, journal.id).expect("one", "two")
    os.truncate(journal.path, 0)
    journal.turn("anew")
    follower.expect("anew")
    journal.turn("last")
    follower.expect("last")


def test_slow_rewriting_in_place(home, journal):
    words = [str(number) for number in range(50)]
    for word in words:
        journal.turn(word)
    follower = Follower(home, "--all", journal.id).expect("one", "two", *words)
    content = journal.path.read_bytes()
    os.truncate(journal.path, 0)
    for start in range(0, len(content), 5000):
        follower.settle()
        journal.append(content[start : start + 5000])
    journal.turn("last")
    follower.expect("last")


def test_journal_that_goes_and_comes_back(home, journal):
    follower = Follower(home, journal.id).expect("one", "two")
    folder = journal.path.parent
    journal.move(home.home / "away")
    follower.settle()
    journal.turn("while away").move(folder)
    follower.expect("while away")


def test_archiving_and_back(home, codex):
    follower = Follower(home, codex.id).expect("one", "two")
    folder = codex.path.parent
    codex.turn("before").archive()
    codex.turn("archived")
    follower.expect("before", "archived")
    codex.move(folder)
    codex.turn("last")
    follower.expect("last")


def test_compression_and_back(home, codex):
    follower = Follower(home, codex.id).expect("one", "two")
    follower.process.signal(signal.SIGSTOP)
    compress(home, codex.turn("unseen").path)
    follower.process.signal(signal.SIGCONT)
    follower.expect("unseen")
    home.run("zstd", "--quiet", "--decompress", "--rm", f"{codex.path}.zst").check()
    codex.turn("last")
    follower.expect("last")


@pytest.mark.parametrize("turns", [1, 40])
def test_revert(home, codex, turns):
    base = codex.here()
    for _ in range(turns):
        codex.turn("taken back")
    follower = Follower(home, "-n", "1", codex.id).expect("taken back")
    codex.revert(base).turn("instead")
    follower.expect("instead")
    codex.turn("last")
    follower.expect("last")


def test_new_claude_subagent(home):
    parent = ClaudeJournal(home).prompt("go")
    with_them = Follower(home, "--subagents", parent.id).expect("go")
    without = Follower(home, parent.id).expect("go")
    child = parent.subagent("a0123456789").turn("task")
    with_them.expect("task")
    child.turn("more")
    with_them.expect("more")
    parent.turn("last")
    with_them.expect("last")
    without.expect("last")


def test_new_codex_subagent_whose_file_starts_empty(home, codex):
    follower = Follower(home, "--subagents", codex.id).expect("one", "two")
    CodexJournal(home, age=0).begin().turn("a stranger")
    child = CodexJournal(home, age=0).append(b"")
    follower.settle()
    child.begin(parent_thread_id=codex.id).turn("task")
    follower.expect("task")


def test_several_sessions_of_which_one_is_named_later(home, codex):
    follower = Follower(home, "-n", "1", codex.id, "-").expect("two")
    late = ClaudeJournal(home).turn("late")
    follower.process.write(f"{late.id}\n{codex.id}\n")
    follower.expect("late")
    for journal in late, codex, late:
        journal.turn(journal.id)
        follower.expect(journal.id)


def test_it_goes_on_after_its_selection_ends(home, journal):
    script = "monitor-ls | monitor-tail -f -n 1 --kind prompt --text"
    process = home.spawn("bash", "-c", script)
    assert process.next_line() == "two"
    journal.turn("three")
    assert process.next_line() == "three"


def test_empty_selection_ends_it(home):
    assert home.run("monitor-tail", "-f", stdin="").check().stdout == ""


def test_reader_that_leaves_ends_it_while_idle(home, journal):
    result = home.sh(f"monitor-tail -f -n 1 {journal.id} | head -n 1")
    assert (result.status, len(result.records), result.stderr) == (128 + signal.SIGPIPE, 1, "")
