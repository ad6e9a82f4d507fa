"""Which process has which session, where pids, folders and environments mislead."""

import json

from cli.journals import listed

from lab.session import outcome
from lab.stand_in import StandIn

LONG_AGO = 1_000_000_000


def states(lab):
    return {row["id"]: (row["state"], row["pid"]) for row in lab.run("monitor-ls", "--all").records}


def test_a_registry_entry_holds_for_its_own_process_however_old_it_is(lab):
    agent = StandIn(lab)
    agent.begin_turn()
    path = lab.home / f".claude/sessions/{agent.pid}.json"
    entry = json.loads(path.read_text())
    lab.sh(f"touch -d @{LONG_AGO} .claude/projects/*/* .claude/sessions/*").check()
    assert states(lab) == {agent.id: ("running", agent.pid)}

    for of_another in (
        {"procStart": str(int(entry["procStart"]) - 1)},
        {"procStart": None, "startedAt": LONG_AGO * 1000},
        {"pidDomain": "linux::pid:[1]", "startedAt": LONG_AGO * 1000},
    ):
        path.write_text(json.dumps(entry | of_another))
        assert states(lab) == {agent.id: ("failed", None)}, of_another
        assert outcome(lab.run("monitor-stop", "--kill", agent.id))[1] != "killed"
        assert agent.shell.running


def test_sessions_in_one_folder_keep_their_processes(lab):
    older, newer = StandIn(lab), StandIn(lab)
    older.begin_turn()
    newer.begin_turn()
    newer.end_turn()
    assert states(lab) == {older.id: ("running", older.pid), newer.id: ("idle", newer.pid)}


def test_an_inherited_pane_variable_names_no_terminal(lab):
    bystander = lab.terminal("sh", "-c", 'echo "$TMUX $TMUX_PANE" > pane; cat -v')
    server, pane = lab.until(lambda: lab.sh("cat pane").stdout.split())
    lab.env |= {"TMUX": server, "TMUX_PANE": pane}
    agent = StandIn(lab)
    agent.begin_turn()
    for tool in "monitor-stop", "monitor-open":
        refusal = lab.run(tool, agent.id)
        assert refusal.status == 3 and "--kill" in refusal.stderr
    bystander.type("untouched")
    bystander.wait_for("untouched")
    assert bystander.screen() == "untouched"


def test_an_ambiguous_name_or_an_empty_pipe_acts_on_nothing(lab):
    twins = StandIn(lab), StandIn(lab)
    for agent in twins:
        agent.begin_turn("twin")
        agent.ask_to_run("make")
    acts = ["approve", "stop --yes --kill", "send --yes -m hi", "rm --yes", "mark --title renamed"]
    for act in acts:
        assert outcome(lab.sh(f"monitor-{act} {twins[0].id} @twin")) == (2,), act
        assert outcome(lab.sh(f"true | monitor-{act}")) == (0,), act
    assert len(listed(lab, "--state", "waiting", "--match", "twin")) == 2
    assert lab.run("monitor-queue").check().records == []
