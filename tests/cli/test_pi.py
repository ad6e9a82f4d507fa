"""What is particular to the files of omp and pi."""

import gzip
import json
import re
import shutil
import time

import pytest

from cli.journals import (
    HOUR,
    Journal,
    as_if_fresh,
    entries,
    everything,
    line,
    listing,
    session_of,
    texts,
    timed_id,
    timestamp,
    wait_until_asleep,
)

OMP = ".omp/agent/sessions/-app"
PI = ".pi/agent/sessions/--src-app--"


def usage(cost=0.5, input=10):
    return {"input": input, "output": 2, "cacheRead": 0, "cacheWrite": 0, "cost": {"total": cost}}


def title_slot(title):
    slot = {"type": "title", "v": 1, "title": title, "pad": ""}
    return line(slot | {"pad": " " * (256 - len(line(slot)))})


class PiJournal(Journal):
    first_line = b""
    model = {"provider": "mock", "modelId": "mock-1"}

    def __init__(self, home, folder=PI, name="", age=HOUR, **header):
        self.home = home
        self.clock = time.time() - age
        self.id = timed_id(self.clock)
        name = name or re.sub("[:.]", "-", timestamp(self.clock)) + f"_{self.id}"
        self.path = home.home / folder / f"{name}.jsonl"
        self.append(self.first_line).add("session", id=self.id, cwd="/src/app", **header)
        if not header:
            self.add("model_change", **self.model)

    def add(self, type, **fields):
        return self.append(line({"type": type, "timestamp": self.tick(), **fields}))

    def message(self, role, **fields):
        return self.add("message", message={"role": role, **fields})

    def reply(self, content="Done.", stop="stop", **fields):
        fields = {"model": "mock-1", "usage": usage(), "stopReason": stop} | fields
        return self.message("assistant", content=content, **fields)

    def call(self, name, **result):
        self.reply([{"type": "toolCall", "id": "c", "name": name, "arguments": {}}], "toolUse")
        return self.message("toolResult", toolCallId="c", toolName=name, content="", **result)

    def turn(self, prompt):
        return self.message("user", content=prompt).reply()


class OmpJournal(PiJournal):
    first_line = title_slot("")
    model = {"model": "mock/mock-1"}

    def __init__(self, home, folder=OMP, **rest):
        super().__init__(home, folder, **rest)

    def subagent(self, name):
        folder = self.path.with_suffix("")
        child = OmpJournal(self.home, folder, name=name, parentSession=str(self.path))
        return child.message("user", content="Look around", attribution="agent")


def agents_by_id(home):
    return {id: session["agent"] for id, session in as_if_fresh(home).items()}


def test_every_root_and_profile(home):
    home.env |= {
        "PI_CODING_AGENT_DIR": str(home.home / "chosen"),
        "PI_CODING_AGENT_SESSION_DIR": "~/flat",
    }
    home.write(".pi/agent/settings.json", json.dumps({"sessionDir": "~/configured"}))
    shared = ["chosen/sessions/-app", "flat"]
    omp = [
        OMP,
        ".omp/profiles/work/agent/sessions/-app",
        ".local/share/omp/sessions/-app",
        ".local/share/omp/profiles/play/sessions/-app",
    ]
    wanted = {OmpJournal(home, folder).turn("hi").id: "omp" for folder in omp + shared}
    wanted |= {PiJournal(home, f).turn("hi").id: "pi" for f in [PI, "configured", *shared]}
    assert agents_by_id(home) == wanted
    assert {id: listing(home, id)[0]["agent"] for id in wanted} == wanted


def test_a_folder_linked_to_the_other_agents(home):
    old = OmpJournal(home).turn("before there was a title slot")
    old.replace(old.path.read_bytes()[256:])
    (home.home / ".pi").mkdir()
    (home.home / ".pi/agent").symlink_to(home.home / ".omp/agent")
    other = PiJournal(home).turn("hi")
    assert agents_by_id(home) == {old.id: "omp", other.id: "pi"}


def test_custom_session_files(home):
    custom = OmpJournal(home, "notes", name="monday").turn("hi")
    child = custom.subagent("Scout").reply()
    resumed = PiJournal(home).turn("begun in pi")
    for number, path in enumerate([custom.path, resumed.path, "/gone/away.jsonl"]):
        home.write(f".omp/agent/custom-session-files/{number}", str(path))
    assert agents_by_id(home) == {custom.id: "omp", child.id: "omp", resumed.id: "pi"}
    assert session_of(home, child)["parent"] == custom.id


def test_a_title_that_is_overwritten_in_place(home):
    journal = OmpJournal(home).turn("the prompt")
    assert session_of(home, journal)["title"] == "the prompt"
    journal.add("title_change", title="First")
    for title in ("First", "Other"):
        with journal.path.open("r+b") as file:
            file.write(title_slot(title))
        assert session_of(home, journal)["title"] == title


def test_subagent_trees_and_their_copies(home):
    parent = OmpJournal(home).turn("delegate")
    child = parent.subagent("Scout").call("yield", details={"status": "success"})
    grandchild = child.subagent("Deep").call("yield", details={"type": ["section"]})
    home.write(parent.path.with_suffix("") / "output.jsonl", line({"not": "a journal"}))
    fork = OmpJournal(home, age=60, parentSession=parent.id)
    fork.append(b"".join(parent.path.read_bytes().splitlines(keepends=True)[2:]))
    shutil.copytree(parent.path.with_suffix(""), fork.path.with_suffix(""))
    assert session_of(home, fork)["prompts"] == 0
    fork.turn("go on")

    sessions = as_if_fresh(home)
    fields = ("parent", "forked_from", "subagents", "total_cost_usd", "outcome")
    assert {id: tuple(row[name] for name in fields) for id, row in sessions.items()} == {
        parent.id: (None, None, 1, 1.5, "completed"),
        child.id: (parent.id, None, 1, 1.0, "completed"),
        grandchild.id: (child.id, None, 0, 0.5, "killed"),
        fork.id: (None, parent.id, 0, 0.5, "completed"),
    }
    assert (sessions[child.id]["journal"], sessions[child.id]["title"]) == (str(child.path), "Scout")
    assert {id: listing(home, id)[0] for id in sessions} == sessions

    # What the fork adds to its copy is its own, and only that.
    copy = fork.path.with_suffix("") / "Scout.jsonl"
    with copy.open("ab") as file:
        file.write(fork.path.read_bytes().splitlines(keepends=True)[-1])
    grown = as_if_fresh(home)
    [added] = (row for id, row in grown.items() if id not in sessions)
    assert (added["parent"], added["journal"], added["cost_usd"]) == (fork.id, str(copy), 0.5)
    assert [grown[one.id]["total_cost_usd"] for one in (parent, fork)] == [1.5, 1.0]
    assert listing(home, added["id"]) == [added]


def test_archives(home):
    journal = OmpJournal(home).turn("long ago")
    child = journal.subagent("Scout").reply()
    before = everything(home)
    archive = f".omp/agent/archive/sessions/-app/{journal.path.name}.gz"
    path = home.write(archive, gzip.compress(journal.path.read_bytes()))
    journal.path.unlink()
    child.move(path.parent / journal.path.stem)
    assert listing(home, "--all") == []
    assert as_if_fresh(home) == {
        journal.id: before[journal.id] | {"archived": True, "journal": str(path)},
        child.id: before[child.id] | {"archived": True, "journal": str(child.path)},
    }
    assert texts(home, journal.id) == ["long ago"]


def test_a_journal_that_is_replaced_under_a_follower(home):
    journal = OmpJournal(home).turn("one").message("user", content="two").reply("long " * 500)
    follower = home.spawn("monitor-tail", "-f", "--all", "--kind", "prompt", journal.id)
    assert [follower.next_record()["text"] for _ in range(2)] == ["one", "two"]
    assert session_of(home, journal)["prompts"] == 2
    wait_until_asleep(follower)
    journal.replace(journal.path.read_bytes().replace(b"long " * 500, b"pruned"))
    journal.turn("three")
    assert follower.next_record()["text"] == "three"
    assert as_if_fresh(home)[journal.id]["prompts"] == 3


def test_the_first_format(home):
    source = PiJournal(home).turn("copied")
    fork = PiJournal(home, age=60, branchedFrom=str(source.path), modelId="mock-0")
    assert session_of(home, fork)["model"] == "mock-0"
    fork.append(b"".join(source.path.read_bytes().splitlines(keepends=True)[2:])).turn("own")
    session = session_of(home, fork)
    assert (session["forked_from"], session["prompts"], session["cost_usd"]) == (source.id, 1, 0.5)


def test_a_compaction_in_the_first_format(home):
    journal = PiJournal(home, modelId="mock-0").turn("one")
    journal.add("compaction", summary="So far", firstKeptEntryIndex=1).turn("two")
    assert (texts(home, journal.id), session_of(home, journal)["cost_usd"]) == (["one", "two"], 1)


def test_abandoned_branches_still_cost(home):
    journal = PiJournal(home, version=3)
    journal.add("message", id="root", parentId=None, message={"role": "user", "content": "go"})
    reply = {"role": "assistant", "content": "Done.", "usage": usage(), "stopReason": "stop"}
    for branch in "abandoned", "kept":
        journal.add("message", id=branch, parentId="root", message=reply)
    assert session_of(home, journal)["cost_usd"] == 1


def test_the_model_is_named_in_two_ways(home):
    assert [session_of(home, kind(home))["model"] for kind in (PiJournal, OmpJournal)] == ["mock-1"] * 2


def test_all_recorded_costs_count(home):
    journal = PiJournal(home).call("search", usage=usage(1)).reply(usage=usage(2, input=70))
    for type in ("compaction", "branch_summary", "usage", "model_usage"):
        journal.add(type, usage=usage(4))
    session = session_of(home, journal)
    assert (session["cost_usd"], session["context_tokens"]) == (19.5, 70)
    assert session_of(home, journal.reply(usage=usage(0)))["cost_usd"] is None


def test_a_retry_that_succeeds(home):
    journal = PiJournal(home).message("user", content="hi")
    journal.reply([], "error", errorMessage="overloaded").add("context_edit")
    assert session_of(home, journal)["error"] == "overloaded"
    session = session_of(home, journal.reply())
    assert (session["state"], session["error"], session["prompts"]) == ("finished", None, 1)


@pytest.mark.parametrize(("typed", "turn"), [(-1, ["first", "second"]), (60, ["second"])])
def test_only_what_was_typed_during_a_turn_joins_it(home, typed, turn):
    journal = PiJournal(home).message("user", content="first").call("bash")
    journal.message("user", content="second", timestamp=int((journal.clock + typed) * 1000)).reply()
    shown = entries(home, "--turn", "--kind", "prompt", journal.id)
    assert [entry["text"] for entry in shown] == turn


@pytest.mark.parametrize(("was_killed", "turn"), [(False, 2), (True, 1)])
def test_a_skill_does_not_take_up_the_calls_of_a_killed_turn(home, was_killed, turn):
    journal = OmpJournal(home).message("user", content="first").call("bash")
    if was_killed:
        journal.reply([{"type": "toolCall", "id": "d", "name": "ask", "arguments": {}}], "toolUse")
    journal.add("custom_message", customType="skill-prompt", attribution="user", details={"name": "s"})
    assert len(entries(home, "--turn", "--kind", "prompt,command", journal.id)) == turn


def test_commands_and_signals_are_not_prompts(home):
    journal = OmpJournal(home).turn("<skill name= is how it starts")
    journal.message("bashExecution", command="make", excludeFromContext=True)
    journal.message("pythonExecution", code="1 + 1")
    journal.message("developer", content="a reminder")
    journal.message("user", content="carry on", synthetic=True).reply()
    journal.add("custom_message", customType="async-result", content="job done", display=True)
    assert texts(home, journal.id) == ["<skill name= is how it starts"]
    assert texts(home, journal.id, "command") == ["!!make", "$1 + 1"]
    assert texts(home, journal.id, "signal") == ["carry on", "job done"]


def test_setup_serves_every_profile(home):
    profiles = [".omp/agent", ".omp/profiles/work/agent", ".pi/agent"]
    bridges = [home.home / folder / "extensions/agent-monitor.ts" for folder in profiles]
    for bridge in bridges:
        bridge.parents[1].mkdir(parents=True)

    def set_up(*options):
        steps = home.run("monitor-setup", *options, "omp", "pi").check().records
        return {step["file"]: step["result"] for step in steps if step["file"]}

    assert home.run("monitor-setup", "--check", "omp").status == 1
    assert set_up() == {str(bridge): "installed" for bridge in bridges}
    assert set_up() == {}
    assert "/reload" in home.run("monitor-setup", "pi").records[0]["note"]
    home.run("monitor-setup", "--check", "omp", "pi").check()

    bridges[1].write_text(bridges[1].read_text() + "// of an older version")
    assert "another version" in home.run("monitor-setup", "--check", "omp").stdout
    assert set_up() == {str(bridges[1]): "installed"}
    assert set_up("--uninstall") == {str(bridge): "removed" for bridge in bridges}
    assert not any(bridge.exists() for bridge in bridges)

    bridges[2].write_text("// the user's own")
    assert home.run("monitor-setup", "--uninstall", "pi").status == 2
    assert bridges[2].read_text() == "// the user's own"
