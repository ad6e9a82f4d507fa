"""The completion scripts, in real interactive shells."""

import pytest

from lab.home import BIN, CHECKOUT

COMPLETIONS = CHECKOUT / "completions"
SESSION_ID = "c1a0de00-0000-4000-8000-000000000016"
TOOLS = sorted(page.stem for page in (CHECKOUT / "man").glob("*.1"))

# In both shells, Enter saves the command line instead of running it.
BASHRC = f"""
    source {COMPLETIONS}/agent-monitor.bash
    save_line() {{ printf '%s\\n' "$READLINE_LINE" > ~/line; echo SAVED; }}
    bind -x '"\\C-m": save_line'; bind -x '"\\C-j": save_line'; PS1=READY
"""
ZSHRC = f"""
    fpath=({COMPLETIONS} $fpath); autoload -U compinit; compinit -u
    save_line() {{ print -r -- $BUFFER > ~/line; print SAVED }}
    zle -N save_line; bindkey '^M' save_line; bindkey '^J' save_line; PROMPT=READY
"""
TYPE_LINE_AND_TAB = """
    zmodload zsh/zpty; zpty shell "$1"
    zpty -r shell screen '*READY*'; zpty -w -n shell "$2"$'\\t\\r'; zpty -r shell screen '*SAVED*'
    zpty -d shell; cat ~/line
"""


@pytest.fixture
def home(home):
    """Has one recent session, whose number is 1, a file and a directory."""
    prompt = '{"type":"user","message":{"content":"Page: $(touch executed) styling"},"uuid":"u"}\n'
    home.write(f".claude/projects/-shop/{SESSION_ID}.jsonl", prompt)
    home.write("night.toml", "")
    home.write("shop/README", "")
    home.write("shopping.txt", "")
    assert home.run("monitor-ls").records[0]["n"] == 1
    return home


def complete_in_terminal(home, shell_command, line):
    [completed] = home.run("zsh", "-f", "-c", TYPE_LINE_AND_TAB, "zsh", shell_command, line).check().lines
    return completed.split()[-1]


def complete_in_bash(home, line):
    home.write(".bashrc", BASHRC)
    return complete_in_terminal(home, "bash --rcfile ~/.bashrc -i", line)


def complete_in_zsh(home, line):
    home.write(".zshrc", ZSHRC)
    return complete_in_terminal(home, "zsh -d -i", line)


def complete_in_fish(home, line):
    script = "source $argv[1]; complete -C $argv[2]"
    [row] = home.run("fish", "-c", script, COMPLETIONS / "agent-monitor.fish", line).check().lines
    return row.split("\t")[0]


in_each_shell = pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish, complete_in_zsh])


@in_each_shell
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("monitor-tail @", "@1"),
        ("monitor-send c1a0", SESSION_ID),
        ("monitor-ls --state wai", "waiting"),
        ("monitor-ls --state=wai", "--state=waiting"),
        ("monitor-ls --state idle,wai", "idle,waiting"),
        ("monitor-ls --all | monitor-approve --alw", "--always"),
        ("monitor-setup cla", "claude"),
        ("monitor-approve --rules nig", "night.toml"),
        ("monitor-approve --rules=nig", "--rules=night.toml"),
        ("monitor-start -C sho", "shop/"),
    ],
)
def test_a_word_is_completed(home, complete, line, expected):
    assert complete(home, line) == expected
    assert not (home.home / "executed").exists()


@in_each_shell
def test_every_tool_has_completions(home, complete):
    assert {tool: complete(home, f"{tool} --versi") for tool in TOOLS} == dict.fromkeys(TOOLS, "--version")


@in_each_shell
def test_a_tool_is_completed_by_its_path(home, complete):
    assert complete(home, f"{BIN}/monitor-ls --state wai") == "waiting"


def test_completing_runs_no_command(home):
    result = home.run("monitor-rm", "--complete", "--yes", "@1", "").check()
    assert result.lines[0] == "words"
    assert [record["id"] for record in home.run("monitor-ls").records] == [SESSION_ID]


def test_no_option_is_offered_after_the_end_of_options(home):
    assert home.run("monitor-send", "--complete", "--", "--no").check().lines == ["words"]
