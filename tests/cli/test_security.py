"""Other users cannot steer the tools, and neither can the text of a journal."""

import json
import os
import re
import struct

import pytest

from cli.journals import ClaudeJournal, cache_of, everything, listed, state_of

NOBODY = 65534
CONFIG = ".config/agent-monitor/config.toml"
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")

OPENINGS = [
    pytest.param(lambda path: path.chmod(0o777), "chmod go-w", id="world"),
    pytest.param(lambda path: os.chown(path, NOBODY, -1), "another user", id="owner", marks=as_root),
    pytest.param(
        lambda path: (os.chown(path, -1, NOBODY), path.chmod(0o770)),
        "chmod go-w",
        id="group",
        marks=as_root,
    ),
]


@pytest.fixture
def journal(home):
    """With each of our folders and files in place."""
    journal = ClaudeJournal(home).turn("go")
    home.write(CONFIG, "")
    home.write("rules/mine", "[[allow]]\ncommand = 'ls'")
    home.run("monitor-stop", journal.id).check()
    return journal


@pytest.mark.parametrize(("open_up", "complaint"), OPENINGS)
@pytest.mark.parametrize(
    "name",
    [
        ".local/state/agent-monitor",
        ".local/state/agent-monitor/run/locks",
        ".local",
        ".",
        CONFIG,
        ".config/agent-monitor",
        "rules/mine",
        "rules",
    ],
)
def test_what_another_user_could_change_is_refused(home, journal, name, open_up, complaint):
    command = ["monitor-approve", "--rules", "rules/mine"] if "rules" in name else ["monitor-ls"]
    home.run(*command).check()
    open_up(path := home.home / name)
    result = home.run(*command)
    assert (result.status, result.stdout) == (2, "")
    assert f" {path}" in result.stderr and complaint in result.stderr


@pytest.mark.parametrize(("open_up", "complaint"), OPENINGS)
def test_such_a_cache_is_only_left_aside(home, journal, open_up, complaint):
    open_up(cache_of(home))
    for path in cache_of(home).iterdir():
        path.unlink()
    for command in "monitor-ls", "monitor-grep go", "monitor-usage":
        result = home.sh(command).check()
        assert len(result.records) == 1 and complaint in result.stderr
    assert list(cache_of(home).iterdir()) == []


def test_links_are_followed_and_a_sticky_folder_may_lie_above(home, journal):
    (shared := home.home / "shared").mkdir()
    state_of(home).rename(shared / "state")
    state_of(home).symlink_to(shared / "state")
    shared.chmod(0o1777)
    assert listed(home, "@1") == [journal.id]
    shared.chmod(0o777)
    assert f"chmod go-w {shared}" in home.run("monitor-ls").stderr


@as_root
def test_a_group_of_ones_own_may_write(home, journal):
    home.sh("chmod -R g+w .").check()
    assert listed(home) == [journal.id]


def test_but_no_user_that_an_access_list_names(home, journal):
    owner, user, group, mask, others = 1, 2, 4, 16, 32
    entries = (owner, 7, 0), (user, 7, NOBODY), (group, 0, 0), (mask, 7, 0), (others, 0, 0)
    access_list = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *one) for one in entries)
    try:
        os.setxattr(state_of(home), "system.posix_acl_access", access_list)
    except OSError:
        pytest.skip("this file system has no access lists")
    result = home.run("monitor-ls")
    assert result.status == 2 and f"chmod go-w {state_of(home)}" in result.stderr


def test_the_check_ends_at_a_home_that_is_a_link(home):
    home.write("shared/me/rules", "[[allow]]\ncommand = 'ls'")
    (home.home / "shared").chmod(0o777)
    (link := home.home / "me").symlink_to("shared/me")
    assert home.sh(f"cd me; HOME={link} monitor-approve --rules rules").check().stderr == ""


def test_a_cache_that_is_sent_to_dev_null_draws_no_complaint(home, journal):
    result = home.run("monitor-ls", env={"XDG_CACHE_HOME": "/dev/null"}).check()
    assert (len(result.records), result.stderr) == (1, "")


def test_the_audit_log_rotates_and_loses_no_line_to_a_race(home, journal):
    log = state_of(home) / "audit.jsonl"
    for age in range(1, 10):
        home.write(f"{log}.{age}", f"was {age}")
    filler = b'{"action":"old"}\n' * ((8 << 20) // 17 - 40)
    log.write_bytes(filler)
    others = [ClaudeJournal(home).turn("go") for _ in range(16)]
    for run in [home.spawn("monitor-stop", other.id) for other in others]:
        run.wait().check()
    home.run("monitor-stop", journal.id).check()
    kept = {path.suffix: path.read_bytes() for path in state_of(home).glob("audit*")}
    added = (kept.pop(".1").removeprefix(filler) + kept.pop(".jsonl")).splitlines()
    assert sorted(json.loads(line)["session"] for line in added) == sorted(everything(home))
    assert kept == {f".{age + 1}": f"was {age}".encode() for age in range(1, 9)}
    assert log.stat().st_mode & 0o777 == 0o600


ESCAPES = "a\x1b]0;title\x07\x1b[2J\x9b1m\r\x08\x7f\u202eb"
CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202e]")


@pytest.mark.parametrize(
    "command",
    [
        "monitor-ls",
        "monitor-ls --projects",
        "monitor-ls @title",
        "monitor-ls --format '{title} {cwd} {model} {branch} {error} {id}'",
        "monitor-tail @1",
        "monitor-tail --text @1",
        "monitor-grep --tools title",
        "monitor-grep -l title",
        "monitor-grep -c title",
        "monitor-usage --by project,model,session",
        "monitor-wait @1",
        "monitor-wait --text @1",
        "monitor-open --print @1",
        "monitor-send -m hello @1 @2",
        "monitor-rm @1",
    ],
)
def test_escapes_do_not_reach_a_terminal(home, command):
    for id in f"one{ESCAPES}", f"two{ESCAPES}":
        journal = ClaudeJournal(home, id, cwd=home.home / ESCAPES).prompt(ESCAPES, gitBranch=ESCAPES)
        journal.answer({"type": "tool_use", "id": "c", "name": ESCAPES, "input": [ESCAPES]}, {})
        journal.result("c", ESCAPES).reply(ESCAPES, model=ESCAPES)
    home.write(f"{ESCAPES}/claude", "").chmod(0o755)
    home.env["PATH"] += f":{home.home / ESCAPES}"
    everything(home)
    process = home.spawn("sh", "-c", command, tty=True, columns=400, env={"NO_COLOR": "1"})
    home.until(lambda: not process.running or "[y/N]" in process.stdout.so_far())
    process.close()
    shown = process.stdout.whole(60) + process.stderr.whole(60)
    assert "]0;title" in shown and not CONTROLS.search(shown)


def test_json_keeps_escapes_as_text(home):
    journal = ClaudeJournal(home).prompt(ESCAPES)
    (line,) = home.run("monitor-tail", "--json", journal.id, tty=True).lines
    assert json.loads(line)["text"] == ESCAPES
    assert not CONTROLS.search(line.replace("\u202e", ""))


@pytest.mark.parametrize("shell", ["sh", "bash", "zsh", "fish"])
def test_a_printed_command_keeps_names_as_text(home, shell):
    name = "a'b\\'; touch pwned #\" $(touch pwned) `touch pwned`\n* \\"
    (folder := home.home / name).mkdir()
    ClaudeJournal(home, name, cwd=folder).turn("go")
    home.write("bin/claude", '#!/bin/sh\nprintf "%s|" "$PWD" "$@"').chmod(0o755)
    home.env["PATH"] += f":{home.home}/bin"
    everything(home)
    line = home.run("monitor-open", "--print", "@1").check().stdout
    assert home.run(shell, "-c", line).check().stdout == f"{folder}|--resume|{name}|"
    assert list(home.home.rglob("pwned")) == []


def test_ids_in_records_lead_to_no_other_file(home):
    outside = ClaudeJournal(home).turn("private")
    outside.move(home.home)
    way = f"../../../{outside.id}"
    fork = ClaudeJournal(home).prompt("go", forkedFrom={"sessionId": way}).reply()
    subagent = ClaudeJournal(home, "agent-a1b2c3d").prompt("help", sessionId=way, isSidechain=True)
    trace = "strace -f -o trace -e trace=%file -E ASAN_OPTIONS=detect_leaks=0"
    sessions = home.sh(f"{trace} monitor-ls --subagents").check().records
    assert {session["journal"] for session in sessions} == {str(fork.path), str(subagent.path)}
    assert outside.id not in (home.home / "trace").read_text()
