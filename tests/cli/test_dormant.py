"""Old sessions stay packed in a whole listing, which must say just what any other does."""

import shutil

import pytest

from cli.journals import DAY, ClaudeJournal, CodexJournal, cache_of, line, listing, wait_until_stamp_holds

pytestmark = pytest.mark.threaded


@pytest.fixture
def old(home):
    """A history in which each reason to unpack a session applies to one."""
    home.add_captures("claude-code", "codex", "opencode", "omp", "pi")
    old = [ClaudeJournal(home, age=(2 + n % 50) * DAY).turn(f"task {n}") for n in range(300)]
    ClaudeJournal(home, age=60).turn("recent")
    ClaudeJournal(home, age=9 * DAY).prompt("killed")
    old[0].subagent("a1").turn("help")
    home.run("monitor-mark", "--title", "ours", old[1].id).check()
    home.run("monitor-mark", "--archive", old[2].id).check()
    numbered = f"INSERT INTO numbers VALUES (77, '{old[3].id}')"
    queued = f"INSERT INTO queue VALUES ('m', '{old[4].id}', 0, 1, 1, 0, 0, 1, '{{}}', 'text')"
    home.run("sqlite3", ".local/state/agent-monitor/state.sqlite", f"{numbered}; {queued}").check()
    named = CodexJournal(home, age=5 * DAY).begin().turn("unnamed")
    home.write(".codex/session_index.jsonl", line({"id": named.id, "thread_name": "theirs"}))
    wait_until_stamp_holds(home, named.path)
    return old


@pytest.mark.parametrize(
    "options",
    ["", "--archived --subagents", "--agent codex", "--match 'task 1|theirs'", "--state failed", "--unseen"],
)
def test_the_listing_is_the_same(home, old, options):
    command = f"monitor-ls --all -e {options}"
    shutil.rmtree(cache_of(home))
    cold = home.sh(command).check()
    assert home.sh(command) == cold
    assert home.sh(command + " --format '{id}'").lines == [row["id"] for row in cold.records]
    never_packed = home.sh(f"monitor-ls --since 1971-01-01 -e {options}").check()
    assert cold.records == never_packed.records


def test_a_new_subagent_reaches_its_old_parent(home, old):
    listing(home, "--all")
    old[9].subagent("a2").turn("help")
    by_id = {session["id"]: session for session in listing(home, "--all")}
    assert (by_id[old[9].id]["subagents"], by_id[old[3].id]["n"]) == (1, 77)
    assert home.run("monitor-ls", "--all", "-e", "--match", "nonesuch").status == 1
