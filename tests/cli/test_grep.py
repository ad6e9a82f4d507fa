"""monitor-grep: what it finds and how it prints it."""

import os
import shutil

import pytest

from cli.journals import DAY, ClaudeJournal, CodexJournal, cache_of, compress, entries, everything
from cli.opencode_db import Conversation, Database
from lab.home import CAPTURES

pytestmark = pytest.mark.threaded


def grep(home, *arguments):
    result = home.run("monitor-grep", *arguments)
    assert (result.status, result.stderr) == (0 if result.stdout else 1, "")
    return result.records


def found(home, *arguments):
    return [hit["text"] for hit in grep(home, *arguments)]


def test_hits_are_tails_entries_and_the_newest_session_comes_first(home):
    old = ClaudeJournal(home, age=90 * DAY).turn("a needle", "no").turn("nor", "needle two")
    new = CodexJournal(home).begin().turn("needle three")
    old.path.touch()
    hits = grep(home, "needle")
    assert [hit["text"] for hit in hits] == ["needle three", "a needle", "needle two"]
    assert all(hit in entries(home, "--all", hit["session"]) for hit in hits)
    assert grep(home, "-c", "needle") == [
        {"type": "count", "session": new.id, "count": 1},
        {"type": "count", "session": old.id, "count": 2},
    ]
    assert grep(home, "-l", "needle") == [everything(home)[id] for id in (new.id, old.id)]
    for flag in ("-i", "-c", "-l"):
        piped = home.sh(f"monitor-grep {flag} needle | monitor-ls -").check().records
        assert {session["id"] for session in piped} == {old.id, new.id}


def test_choosing_sessions(home):
    api = ClaudeJournal(home, cwd="/src/api", age=9 * DAY).turn("needle api")
    api.subagent("a1b2c3d4").turn("needle task", "needle child")
    ClaudeJournal(home, cwd="/src/web").turn("needle web")
    CodexJournal(home, age=DAY).begin().turn("needle archived").archive()
    assert found(home, "needle") == ["needle web", "needle api"]
    assert found(home, "needle", "--archived", "--agent", "codex") == ["needle archived"]
    assert found(home, "needle", "--subagents", api.id) == ["needle child", "needle api"]
    assert found(home, "needle", "--project", "api") == ["needle api"]
    assert found(home, "needle", "--since", "3d") == ["needle web"]
    assert found(home, "needle", "-") == found(home, "needle", "--live") == []


@pytest.mark.parametrize(
    ("arguments", "text", "other"),
    [
        (['say "hi"'], 'say "hi"', "say hi"),
        ([r"one\ntwo"], "one\ntwo", r"one\ntwo"),
        (["^two$"], "one\ntwo\nthree", "one two"),
        (["größe 🚀"], "größe 🚀", "GRÖSSE 🚀"),
        (["-i", "ΛΌΓΟΣ"], "λόγος", "λογος"),
        (["-i", "kelvins"], "\u212aelvin\u017f", "celsius"),
        (["-F", "a.b[0]"], "a.b[0]", "axb0"),
        (["-w", "caf|é"], "(é)", "café"),
        (["-w", "-e", "--force"], "push --force", "push --forced"),
    ],
)
def test_text_matches_as_it_is_seen(home, arguments, text, other):
    ClaudeJournal(home).turn(text, other)
    assert found(home, *arguments) == found(home, "--tools", *arguments) == [text]


def test_kinds(home):
    journal = ClaudeJournal(home).prompt("<system-reminder>needle</system-reminder>", isMeta=True)
    journal.prompt("<bash-input>echo needle</bash-input>").call("one", "grep needle")
    edit = {"type": "tool_use", "id": "two", "name": "Edit",
            "input": {"file_path": "a.c", "edits": [{"new": 'puts("needle");'}]}}
    journal.answer(edit, {"stop_reason": "tool_use"}).result("two", "x" * 200_000)
    journal.result("one", "needle found").answer({"type": "thinking", "thinking": "needle?"}, {})
    assert found(home, "needle") == ["!echo needle"]
    hits = grep(home, "--tools", "needle")
    assert [hit.get("tool") for hit in hits] == [None, "Bash", "Edit", "Bash"]
    assert found(home, "--tools", "-F", '("needle")') == ["a.c"]
    assert found(home, "--kind", "thinking", "needle") == ["needle?"]


def test_text_that_is_not_in_the_journals_bytes(home):
    journal = ClaudeJournal(home).prompt('nee<pasted_content id="1">dle</pasted_content id="1">')
    journal.append(journal.prompt_line("needle 2").replace(b"needle", rb"n\u0065edle"))
    journal.append(journal.record("system", subtype="api_error", retryAttempt=1, maxRetries=3))
    assert found(home, "--tools", "needle") == ["needle", "needle 2"]
    assert found(home, "--kind", "error", "request") == ["The request failed (retry 1 of 3)"]
    CodexJournal(home).begin().turn("one").event("thread_rolled_back", num_turns=1)
    assert found(home, "--kind", "signal", "Took") == ["Took back the last 1 turn"]


def test_a_forks_copy_is_no_second_hit(home):
    source = ClaudeJournal(home).turn("needle")
    thread = CodexJournal(home).begin().turn("needle")
    forks = [source.fork(True), source.fork(False), thread.fork()]
    for fork in forks:
        fork.turn("needle again")
    expected = {source.id: 1, thread.id: 1} | {fork.id: 1 for fork in forks}
    for flags in ([], ["--tools"]):
        assert {row["session"]: row["count"] for row in grep(home, "-c", *flags, "needle")} == expected


def test_nor_when_it_was_copied_over_an_old_journal(home):
    source = ClaudeJournal(home).turn("needle")
    fork = source.fork(True).turn("hay")
    whole = fork.path.read_bytes()
    fork.path.write_bytes(b"")
    os.utime(fork.turn("hay").path, (0, 0))
    assert found(home, "needle") == ["needle"]
    fork.path.write_bytes(whole)
    assert found(home, "needle") == ["needle"]


def test_every_agents_captures(home):
    home.add_captures(*(path.name for path in CAPTURES.iterdir() if path.is_dir()))
    home.write(".cursor/projects/app/agent-transcripts/c0ffee00-0000-4000-8000-000000000001.txt",
               "user:\nthe echo\nassistant:\nhi\n")
    sessions = everything(home)
    assert "cursor" in {session["agent"] for session in sessions.values()}
    conversation = "prompt,command,reply"
    for kinds in (conversation, conversation + ",tool_result,thinking,signal"):
        whole = entries(home, "--all", "--kind", kinds, *sessions)
        for word in ("the", "echo", "e"):
            hits = grep(home, "--archived", "--subagents", "--kind", kinds, word)
            assert hits and in_order(hits) == in_order(e for e in whole if word in e["text"])


def in_order(hits):
    return sorted(hits, key=lambda hit: (hit["session"], hit["seq"]))


def test_results_follow_every_change(home):
    def check(*expected):
        for flags in ([], [], ["--tools"]):
            assert sorted(found(home, *flags, "needle")) == sorted(expected)

    journal = ClaudeJournal(home).turn("needle 1")
    chat = Conversation(Database(home)).prompt("hay")
    thread = CodexJournal(home).begin().turn("needle 2")
    check("needle 1", "needle 2")
    compress(home, thread.path)
    chat.prompt("needle 3")
    late = journal.prompt_line("needle 4")
    journal.append(late[:-30])
    check("needle 1", "needle 2", "needle 3")
    journal.append(late[-30:-1])
    others = ("needle 2", "needle 3")
    check("needle 1", "needle 4", *others)
    journal.append(b"\n").prompt("needle 5")
    check("needle 1", "needle 4", "needle 5", *others)
    journal.append(b"\0\0" + journal.prompt_line("needle 6"))
    check("needle 1", "needle 4", "needle 5", "needle 6", *others)
    journal.replace(journal.prompt_line("noodle 7"))
    check(*others)
    journal.path.write_bytes(journal.path.read_bytes().replace(b"noodle", b"needle"))
    check("needle 7", *others)
    (cache_of(home) / "search.sqlite").write_bytes(b"rubbish" * 2000)
    check("needle 7", *others)
    shutil.rmtree(cache_of(home))
    cache_of(home).write_text("no folder")
    check("needle 7", *others)


def test_on_a_terminal(home):
    journal = ClaudeJournal(home).turn("Title", "hay " * 99 + "needle\x1b[2J needle " + "straw " * 99)
    journal.prompt("short needle")
    shown = home.run("monitor-grep", "needle", tty=True, columns=80).check().stdout
    assert shown.count("\x1b[31mneedle\x1b[0m") == 3 and "\x1b[2J" not in shown
    plain = home.run("monitor-grep", "needle", tty=True, columns=80, env={"NO_COLOR": "1"})
    heading, long, short = plain.stdout.splitlines()
    assert heading.startswith("@1  Title  app  claude")
    assert len(long) <= 80 and " …" in long and long.endswith("…") and "hay needle" in long
    assert short.split()[2:] == ["prompt", "short", "needle"]
    assert home.run("monitor-grep", "-c", "--table", "needle").stdout.split()[:3] == ["2", "@1", "Title"]


def test_much_output_stays_in_order_and_ends_with_its_reader(home):
    journals = [ClaudeJournal(home, age=DAY * age) for age in range(1, 5)]
    for journal in journals:
        for number in range(40):
            journal.prompt(f"needle {number} " + "x" * 100_000)
    hits = [(hit["session"], hit["text"].split()[1]) for hit in grep(home, "needle")]
    assert hits == [(journal.id, str(number)) for journal in journals for number in range(40)]
    assert home.sh("monitor-grep needle | head -c 1").stderr == ""
    full = home.sh("monitor-grep needle >/dev/full")
    assert full.status == 2 and "cannot write" in full.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([], "no pattern"), (["-w", "a)(b"], "not a valid"), (["-l", "-c", "a"], "excludes"),
     (["a", "nonesuch"], "nonesuch"), (["--index", "a"], "takes no pattern")],
)
def test_mistakes(home, arguments, cause):
    result = home.run("monitor-grep", *arguments)
    assert result.status == 2 and cause in result.stderr
