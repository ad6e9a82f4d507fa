"""monitor-tail without -f."""

import random

import pytest

from cli.journals import ClaudeJournal, CodexJournal, compress, entries, texts


def begin(home, agent):
    return ClaudeJournal(home) if agent == "claude" else CodexJournal(home).begin()


@pytest.fixture(params=["claude", "codex"])
def journal(request, home):
    journal = begin(home, request.param).turn("one", "First.")
    return journal.prompt("twö 😀").call("c", "ls").result("c", "a.c").reply("Second.\nLine.")


def test_entries(home, journal):
    shown = entries(home, journal.id)
    assert [(entry["kind"], entry["text"]) for entry in shown] == [
        ("prompt", "one"),
        ("reply", "First."),
        ("turn_end", ""),
        ("prompt", "twö 😀"),
        ("tool_call", "ls"),
        ("tool_result", "a.c"),
        ("reply", "Second.\nLine."),
        ("turn_end", ""),
    ]
    assert {(entry["type"], entry["session"]) for entry in shown} == {("entry", journal.id)}
    assert [entry["seq"] for entry in shown] == sorted({entry["seq"] for entry in shown})
    prompt, call, result, _, end = shown[3:]
    assert prompt["chars"] == 5
    assert (result["call"], result["tool"], result["error"]) == ("c", call["tool"], False)
    assert list(call["input"].values()) == ["ls"]
    assert end["outcome"] == "completed" and end["duration_ms"] >= 3000


@pytest.mark.parametrize(
    ("arguments", "places"),
    [
        ("-n 0", []),
        ("-n2", [6, 7]),
        ("-n 999", range(8)),
        ("--reverse -n 3", [7, 6, 5]),
        ("--turn", [3, 4, 5, 6, 7]),
        ("--turn -n 2", [6, 7]),
        ("--turn --kind reply", [6]),
        ("--kind prompt,reply -n 3", [1, 3, 6]),
        ("--all --kind prompt --reverse", [3, 0]),
    ],
)
def test_flags(home, journal, arguments, places):
    whole = entries(home, "--all", journal.id)
    assert entries(home, *arguments.split(), journal.id) == [whole[place] for place in places]


def test_text(home, journal):
    result = home.run("monitor-tail", "--text", "--kind", "reply,turn_end", journal.id)
    assert result.stdout == "First.\nSecond.\nLine.\n"


def fill(journal, turns):
    """Turns of very different sizes, whose results lie far from their calls."""
    sizes = random.Random(1)
    for turn in range(turns):
        journal.prompt(f"prompt {turn}")
        calls = [f"{turn}.{call}" for call in range(sizes.choice([0, 1, 2, 9]))]
        for call in calls:
            journal.call(call, "make")
        for call in calls:
            journal.result(call, "x" * sizes.choice([10, 3000, 70_000]))
        journal.reply("y" * sizes.choice([10, 20_000]))
    return journal


def long_fork(home):
    return fill(fill(ClaudeJournal(home), 5).fork(is_marked=True), 20)


def long_revert(home):
    journal = fill(CodexJournal(home).begin(), 15)
    base = journal.here()
    return fill(fill(journal, 4).revert(base), 4)


def long_compressed(home):
    journal = fill(CodexJournal(home).begin(), 20)
    compress(home, journal.path)
    return journal


@pytest.mark.parametrize(
    "make",
    [
        lambda home: fill(ClaudeJournal(home), 25),
        lambda home: fill(CodexJournal(home).begin(), 25),
        long_fork,
        long_revert,
        long_compressed,
    ],
    ids=["claude", "codex", "fork", "revert", "compressed"],
)
def test_the_last_entries_are_the_end_of_all(home, make):
    id = make(home).id
    for flags in [], ["--inherited"], ["--kind", "turn_end"], ["--kind", "tool_result"]:
        whole = entries(home, "--all", *flags, id)
        for count in 1, 2, 3, 5, 8, 13, 21, 55, len(whole) - 1, len(whole) + 1:
            assert entries(home, "-n", str(count), *flags, id) == whole[-count:]
    whole = entries(home, "--all", id)
    assert entries(home, id) == whole[-20:]
    last_prompt = max(place for place, entry in enumerate(whole) if entry["kind"] == "prompt")
    assert entries(home, "--turn", id) == whole[last_prompt:]


def test_subagents_are_merged_by_time(home):
    parent = ClaudeJournal(home).turn("early")
    parent.subagent("a0000000001").turn("old task", "old answer")
    parent.clock += 10
    child = parent.prompt("go").subagent("a0000000002").turn("task", "answer")
    parent.clock = child.clock
    parent.reply("summary")
    said = "early Done. old task old answer go task answer summary"
    assert " ".join(texts(home, parent.id, "prompt,signal,reply", "--subagents")) == said
    for flags in ["--turn"], ["-n", "2"]:
        shown = entries(home, "--subagents", "--kind", "reply", *flags, parent.id)
        assert [entry["session"] for entry in shown] == [child.id, parent.id]
    assert texts(home, child.id, "reply") == ["answer"]


def test_several_sessions_each_once_in_the_order_given(home):
    first, second = begin(home, "claude").turn("one"), begin(home, "codex").turn("two")
    command = "monitor-tail", "--kind", "prompt", "--text"
    assert home.run(*command, second.id, "@one", "@two").stdout == "two\none\n"
    assert home.run(*command, stdin=f"@one\n{first.id}\n@two").stdout == "one\ntwo\n"
    assert home.run(*command, stdin="").check().stdout == ""
    result = home.run(*command, stdin="nonesuch\n@two\n")
    assert (result.status, result.stdout) == (2, "two\n")
    result = home.run(*command, "@two", "nonesuch")
    assert (result.status, result.stdout) == (2, "")
    assert f"==> {second.id} <==" in home.run("monitor-tail", "--table", "@one", "@two").lines


def test_transcript(home):
    journal = ClaudeJournal(home)
    journal.clock = 1_700_000_000
    journal.prompt("list").call("c", "ls").result("c", "x" * 99 + "\nfile" * 8).reply("A\n\nB")
    env = {"NO_COLOR": "1", "TZ": "XXX-1"}
    assert home.run("monitor-tail", journal.id, tty=True, columns=40, env=env).lines == [
        "Tuesday 2023-11-14",
        "23:13:21 you      list  (4 chars)",
        "23:13:22 call     Bash: ls",
        "23:13:23 result   " + "x" * 21 + "…",
        *["                  file"] * 5,
        "                  … 3 more lines",
        "23:13:24 agent    A",
        "",
        "                  B",
        "23:13:24 end      completed after 3.0s",
    ]


def test_transcript_wraps_inside_its_margin(home):
    journal = ClaudeJournal(home).reply("Twenty-two columns fit, and\n\tno more. " + "漢" * 12)
    command = "monitor-tail", "--kind", "reply", "--color=never", journal.id
    assert [line[18:] for line in home.run(*command, tty=True, columns=40).lines[1:]] == [
        "Twenty-two columns",
        "fit, and",
        "    no more.",
        "漢" * 11,
        "漢",
    ]
