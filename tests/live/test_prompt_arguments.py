"""A prompt arrives as it was meant, or its sender is told."""

import pytest

from lab.agents import Claude, Codex
from lab.hosted import Hosted
from lab.session import Session, outcome


@pytest.fixture
def busy_session(lab):
    """Has the number 1. Prompts stay in its queue, where the tests read them."""
    session = Session.of(Claude(lab).start())
    assert session.name == "@1"
    with session.busy():
        yield session


def list_queue(lab):
    return [prompt["text"] for prompt in lab.run("monitor-queue").check().records]


def test_options_and_words(lab, busy_session):
    lab.run("monitor-send", "@1", "first prompt").check()
    lab.run("monitor-send", "@1", "second prompt", "--queue").check()
    lab.run("monitor-send", "@1", "--", "git", "commit", "-m", "fix").check()
    for words in (["run", "the", "tests", "--wait"], ["ls", "-la"], ["git", "commit", "-m", "fix"]):
        for command in (["monitor-send", "@1"], ["monitor-start"]):
            result = lab.run(*command, *words)
            assert result.status == 2
            assert "put -- before" in result.stderr
    assert list_queue(lab) == ["first prompt", "second prompt", "git commit -m fix"]


def test_stdin_is_appended_or_reported(lab, busy_session):
    lab.write("diff", "+line\n")
    assert lab.sh("monitor-send @1 review this - <diff").check().stderr == ""
    assert lab.sh("monitor-send @1 alone </dev/null").check().stderr == ""
    [warning] = lab.sh("monitor-send @1 unread <diff").check().stderr.splitlines()
    assert "last operand -" in warning
    assert list_queue(lab) == ["review this\n\n+line\n", "alone", "unread"]


def test_a_slash_command_is_refused_where_it_would_be_text(lab, busy_session):
    for text in ("/compact", " /greet Sam", "/plugin:review\nthe parser"):
        assert outcome(lab.run("monitor-send", "@1", stdin=text)) == (3, "refused")
    for text in ("/tmp is full", "/src/main.c fails"):
        lab.run("monitor-send", "@1", stdin=text).check()
    assert list_queue(lab) == ["/tmp is full", "/src/main.c fails"]


@pytest.mark.parametrize("text", ["/clear\nfix the parser", "\u00a0/clear\tnow", "/CLEAR", "/resume\r\n"])
def test_no_spelling_of_clear_reaches_a_hosted_claude(lab, text):
    Claude(lab)
    result = lab.run("monitor-start", "--agent", "claude", stdin=text)
    assert result.status == 3
    assert "would leave this session" in result.stderr


def test_piped_prompts_are_discarded_alone(lab, busy_session):
    for text in ("typo", "lint", "commit"):
        lab.run("monitor-send", "@1", text).check()
    typo = lab.run("monitor-queue").lines[0]

    assert outcome(lab.run("monitor-queue", "--discard", "-", stdin=typo)) == (0, "discarded")
    assert outcome(lab.run("monitor-queue", "--discard", "-", stdin=typo)) == (3, "stale")
    assert list_queue(lab) == ["lint", "commit"]
    assert outcome(lab.sh("monitor-ls | monitor-queue --discard -")) == (0, "discarded", "discarded")


def test_an_injected_prompt_that_codex_discards_returns_to_the_queue(lab):
    session = Hosted.start(Codex(lab), "[[gate never]]")
    lab.wait_until_heard("[[gate never]]")
    assert outcome(session.send("injected", "--inject")) == (0, "injected")

    [receipt] = session.send("urgent", "--now").check().records

    assert "1 injected prompt" in receipt["note"]
    assert list_queue(lab) == ["injected"]
    assert not lab.heard("injected")
