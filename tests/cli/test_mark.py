"""monitor-mark, and how listings show its marks."""

import shutil

from cli.journals import ClaudeJournal, listed, listing
from lab.session import outcome


def column(home, field, *options):
    return [record[field] for record in listing(home, *options)]


def test_archiving_hides_a_session_and_outlasts_the_cache(home):
    old, kept = (ClaudeJournal(home).turn(text) for text in ("old", "kept"))
    before = old.path.read_bytes()
    assert outcome(home.run("monitor-mark", "--archive", old.id)) == (0, "marked")
    shutil.rmtree(home.home / ".cache")
    assert listed(home) == listed(home, "--all") == [kept.id]
    assert sorted(column(home, "archived", "--archived")) == [False, True]
    assert column(home, "archived", old.id) == [True]
    assert outcome(home.run("monitor-mark", "--unarchive", "@old")) == (0, "marked")
    assert len(listed(home)) == 2 and old.path.read_bytes() == before


def test_unarchiving_overrules_the_agent(home):
    home.add_captures("codex")
    [id] = set(listed(home, "--all", "--archived")) - set(listed(home, "--all"))
    [receipt] = home.run("monitor-mark", "--unarchive", id).check().records
    assert "Codex itself" in receipt["note"] and id in listed(home, "--all")


def test_our_title_names_the_session(home):
    journal = ClaudeJournal(home).turn("fix the build")
    home.run("monitor-mark", "--title", "it's\n'urgent'; --", journal.id).check()
    home.run("monitor-mark", "--seen", journal.id).check()
    assert column(home, "title", "@URGENT") == ["it's 'urgent'; --"]
    assert listed(home, "--match", "urgent") == [journal.id]
    assert home.run("monitor-mark", "--title", "x" * 501, journal.id).status == 2
    home.run("monitor-mark", "--title", "", "@urgent").check()
    assert column(home, "title") == ["fix the build"]


def test_a_session_is_unseen_again_after_another_turn(home):
    journals = [ClaudeJournal(home).turn(f"task {number}") for number in range(150)]
    assert len(listed(home, "--unseen")) == 150
    assert len(home.sh("monitor-ls --unseen | monitor-mark --seen").check().records) == 150
    assert listed(home, "--unseen") == []
    journals[7].turn("more")
    journals[8].prompt("dies in this turn")
    assert set(listed(home, "--unseen")) == {journals[7].id, journals[8].id}


def test_bad_requests_mark_nothing(home):
    journal = ClaudeJournal(home).turn("hello")
    assert "give --archive" in home.run("monitor-mark", journal.id).stderr
    assert home.run("monitor-mark", "--archive", journal.id, "@nothing").status == 2
    assert outcome(home.run("monitor-mark", "--archive", stdin="")) == (0,)
    assert listed(home) == [journal.id]
