"""Files as editors, shells and other systems save them give the same answers as clean ones."""

import json

import pytest

from cli.journals import ClaudeJournal, answers

CONFIG = ".config/agent-monitor/config.toml"


def respaced(text):
    return "".join(f" {json.dumps(json.loads(line))}\t\n" for line in text.split("\n") if line)


LAYOUTS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "no last newline": lambda text: text.removesuffix("\n"),
}


def everything_said(home):
    sessions, *rest = answers(home)
    ids = "".join(session["id"] + "\n" for session in sessions)
    entries = home.run("monitor-tail", "--all", "--inherited", stdin=ids).check().records
    return [[record | {"seq": None} for record in records] for records in (sessions, entries, *rest)]


@pytest.mark.parametrize("rewrite", [*LAYOUTS.values(), respaced], ids=[*LAYOUTS, "spacing"])
def test_copied_journals(home, rewrite):
    home.add_captures("claude-code", "codex", "omp", "pi")
    wanted = everything_said(home)
    for path in home.home.rglob("*.jsonl"):
        path.write_bytes(rewrite(path.read_text()).encode())
    assert everything_said(home) == wanted


@pytest.mark.parametrize("layout", LAYOUTS)
def test_config_rules_and_selections(home, layout):
    rewrite = LAYOUTS[layout]
    journal = ClaudeJournal(home).prompt("go").reply(model="own")
    home.write(CONFIG, rewrite("[[price]]\nmodel = 'own' # mine\ninput = 1\noutput = 5\n"))
    for selection in "{}\n", '"{}"\n', '{{\n  "id": "{}"\n}}\n', '[\n  "{}"\n]\n':
        selected = home.run("monitor-ls", "-", stdin=rewrite(selection.format(journal.id))).check()
        assert [session["cost_usd"] for session in selected.records] == [0.0002]
    home.write("rules", rewrite("[[allow]]\ncommand = 'ls'\n"))
    assert home.run("monitor-approve", "--rules", "rules").check().stderr == ""


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ("nonesuch", "no such session"),
        ('{"id":}', "not valid JSON"),
        ("{}", "names no session"),
        ("@1".encode("utf-16-le").decode(), "give UTF-8"),
    ],
)
def test_a_mistake_in_a_selection_has_its_line(home, mistake, cause):
    id = ClaudeJournal(home).turn("go").id
    result = home.run("monitor-ls", "-", stdin=f'\ufeff{{\r\n"id": "{id}"}}\r\n\r\n{mistake}\r\n')
    assert result.status == 2 and "monitor-ls: stdin:4: " in result.stderr and cause in result.stderr


def test_another_encoding_is_named(home):
    path = home.write(CONFIG, "host_idle = '1m'\n".encode("utf-16"))
    result = home.run("monitor-ls")
    assert result.status == 2 and f"{path}:1: " in result.stderr and "utf-8" in result.stderr.lower()
