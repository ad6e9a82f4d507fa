"""Mistakes on the command line."""

import shlex

import pytest


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("monitor-ls --nonesuch", "unknown option '--nonesuch'"),
        ("monitor-ls --state", "--state"),
        ("monitor-ls --state busy", "not one of waiting"),
        ("monitor-ls --state ''", "not one of waiting"),
        ("monitor-ls --agent gpt", "not one of claude"),
        ("monitor-ls --match '('", "not a valid pattern"),
        ("monitor-ls --since 2027", "not a time"),
        ("monitor-ls --since 01/02/2027", "not a time"),
        ("monitor-ls --project ''", "empty"),
        ("monitor-ls --asks --projects", "excludes"),
        ("monitor-ls --json --table", "excludes"),
        ("monitor-ls --color=red", "not one of auto"),
        ("monitor-ls -- --all", "no such session"),
        ("monitor-tail", "name a session"),
        ("monitor-tail -n -1 @1", "not a count"),
        ("monitor-tail -n 1 --all @1", "excludes"),
        ("monitor-tail -f --reverse @1", "excludes"),
        ("monitor-tail --kind prompts @1", "not one of prompt"),
        ("monitor-setup gpt", "not one of claude"),
        ("monitor-setup --check --uninstall", "excludes"),
    ],
)
def test_usage_error(home, command, cause):
    argv = shlex.split(command)
    result = home.run(*argv, tty=True)
    assert (result.status, result.stdout) == (2, "")
    assert result.stderr.startswith(f"{argv[0]}: ") and result.stderr.count("\n") == 1
    assert cause in result.stderr


@pytest.mark.parametrize("tool", ["ls", "tail", "send", "approve", "setup"])
def test_help_and_version_work_despite_a_bad_config(home, tool):
    home.write(".config/agent-monitor/config.toml", "[")
    assert "--json" in home.run(f"monitor-{tool}", "--help").check().stdout
    assert home.run(f"monitor-{tool}", "--version").check().stdout.startswith(f"monitor-{tool} ")
