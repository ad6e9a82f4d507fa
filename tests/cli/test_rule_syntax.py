"""A denial in another tool's syntax would match nothing, so it is an error with the right spelling."""

import pytest


def load_rule(home, table, condition):
    home.write("rules.toml", f"[[{table}]]\n{condition}\n")
    return home.run("monitor-approve", "--dry-run", "--rules", "rules.toml", "-")


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("command = 'git push * --force'", "'git push .* --force'"),
        ("command = '*--force*'", "'.*--force.*'"),
        ("command = 'Bash(git push:*)'", "'git push( .*)?'"),
        ("command = 'run_shell_command(rm *)'", "'rm .*'"),
        ("command = 'git {push,reset} .+'", "(a|b)"),
        ("tool = 'Bash, Edit'", '["Bash", "Edit"]'),
        ("tool = 'mcp__github'", "'mcp__github__TOOL'"),
        ("path = 'Read(./.env)'", "'./.env'"),
        ("path = '.env|.ssh'", "a path is a glob"),
    ],
)
def test_a_foreign_denial_is_an_error(home, condition, expected):
    result = load_rule(home, "deny", condition)
    assert result.status == 2
    assert "rules.toml:2" in result.stderr
    assert expected in result.stderr


@pytest.mark.parametrize(
    "pattern", [r"git\s*push.*", r"rm -[a-z*]* .+", r"rm \*", "(env )*git push", "a {0,}b", "(ba)?sh(ell)?"]
)
def test_a_regular_expression_is_accepted(home, pattern):
    assert load_rule(home, "deny", f"command = '{pattern}'").status == 0
