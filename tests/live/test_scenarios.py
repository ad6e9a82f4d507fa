"""What holds for every agent. One joins by its line in DRIVERS; its driver says what it lacks."""

import pytest

from lab.agents import Claude, Codex, Omp, OpenCode, Pi
from lab.session import Session, outcome

DRIVERS = [
    Claude,
    Codex,
    OpenCode,
    Omp,
    Pi,
]


def for_agents(having=None):
    return pytest.mark.parametrize("driver", [d for d in DRIVERS if having not in d.lacks])


@pytest.fixture
def session(lab, driver):
    return Session.of(driver(lab).set_up().start())


@for_agents(having="approvals")
def test_approvals(lab, session):
    agent = session.agent
    command = "touch 'first file' && touch second"
    agent.request_approval(command)
    ask = session.wait_for_ask(kind="approval", command=command, session=session.id)
    [listed] = lab.run("monitor-ls", "--state", "waiting").check().records
    assert (listed["id"], listed["asks"]) == (session.id, [ask])
    assert listed["evidence"] != "guess"
    assert not lab.has_file("first file")
    assert outcome(lab.sh("monitor-ls --state waiting | monitor-approve")) == (0, "approved")
    lab.wait_for_file("second")
    session.wait_for(state="idle", outcome="completed", asks=[])
    agent.terminal.wait_until_gone(agent.approval_text)

    # The id of an ask that is gone does not reach the next one.
    agent.request_approval("touch denied")
    session.wait_for_ask(command="touch denied")
    assert outcome(lab.run("monitor-approve", ask["id"])) == (3, "stale")
    denial = lab.run("monitor-approve", "--deny", "--reason", "use the build folder", session.name)
    assert outcome(denial) == (0, "denied")
    lab.wait_until_heard("use the build folder")
    session.wait_for(state="idle")
    agent.terminal.wait_until_gone(agent.approval_text)
    assert not lab.has_file("denied")

    agent.request_approval("touch by-hand")
    ask = session.wait_for_ask(command="touch by-hand")
    agent.approve()
    lab.wait_for_file("by-hand")
    late = lab.run("monitor-approve", "--deny", ask["id"])
    assert outcome(late) == (3, "stale")
    assert "decided elsewhere" in late.records[0]["error"]


@for_agents(having="approvals")
def test_a_prompt_never_approves(lab, session):
    session.agent.request_approval("touch unapproved")
    ask = session.wait_for_ask()
    assert outcome(session.send("yes, second")) == (0, "queued")
    assert outcome(session.send("yes, first", "--now")) == (0, "queued")
    assert outcome(session.send("yes, third", "--inject")) == (0, "queued")
    assert session.wait_for(queued=3)["asks"] == [ask]
    assert session.agent.shows_dialog()

    lab.run("monitor-approve", "--deny", ask["id"]).check()
    lab.wait_until_heard("yes, third")
    session.wait_for(state="idle", queued=0)
    session.wait_for_last_prompts("yes, first", "yes, second", "yes, third")
    assert not lab.has_file("unapproved")


@for_agents(having="questions")
def test_questions(lab, session):
    agent = session.agent
    agent.request_answer("Which colour?", ("red", "blue"))
    [question] = session.wait_for_ask(kind="question")["questions"]
    assert (question["question"], question["options"]) == ("Which colour?", ["red", "blue"])
    assert outcome(lab.sh("monitor-ls --asks | monitor-approve")) == (3, "refused")
    assert outcome(lab.run("monitor-approve", "--answer", "blue", session.name)) == (0, "answered")
    session.wait_for(state="idle")
    assert "blue" in lab.heard()[-1] and "[[tool" not in lab.heard()[-1]
    agent.terminal.wait_until_gone(agent.question_text)

    agent.request_answer("Which size?", ("small", "large"))
    session.wait_for_ask(summary="Which size?")
    assert outcome(session.send("for later", "--queue")) == (0, "queued")
    assert outcome(lab.run("monitor-send", session.name, "quite", "huge")) == (0, "answered")
    assert "for later" not in lab.wait_until_heard("quite huge")
    lab.wait_until_heard("for later")


@for_agents()
def test_sending_and_following(lab, session):
    follower = lab.spawn("monitor-tail", "-f", "--all", session.name)
    assert outcome(lab.run("monitor-send", session.name, "run", "the", "tests")) == (0, "sent")
    assert session.texts("prompt") == ["hello", "run the tests"]
    lab.wait_until_heard("run the tests")
    session.agent.terminal.wait_for("run the tests")
    session.wait_for(state="idle")

    prompts = ["chore-1", "chore-2", "chore-3"]
    with session.busy():
        for position, prompt in enumerate(prompts, start=1):
            [receipt] = session.send(prompt).check().records
            assert (receipt["result"], receipt["position"]) == ("queued", position)
        session.wait_for(state="running", queued=3)
        assert not lab.heard("chore-")
    lab.wait_until_heard(prompts[-1])
    session.wait_for(state="idle", queued=0, prompts=6)
    assert [[p for p in prompts if p in news] for news in lab.heard("chore-")] == [
        [prompt] for prompt in prompts
    ]

    lab.until(lambda: len(session.entries("turn_end")) == 6)
    entries = lab.run("monitor-tail", "--all", session.name).check().records
    assert [follower.next_record() for _ in entries] == entries
    assert [entry["kind"] for entry in entries] == ["prompt", "reply", "turn_end"] * 6


@for_agents(having="now")
def test_now_stops_the_turn_and_goes_first(lab, session):
    with session.busy():
        assert outcome(session.send("can wait")) == (0, "queued")
        assert outcome(session.send("is urgent", "--now")) == (0, "interrupted")
        assert "can wait" not in lab.wait_until_heard("is urgent")
        lab.wait_until_heard("can wait")
    session.wait_for(state="idle", queued=0, parked=False)
    session.wait_for_last_prompts("is urgent", "can wait")


@for_agents(having="inject")
def test_inject_joins_the_turn(lab, session):
    with session.busy(then=session.agent.harmless_marker):
        assert outcome(session.send("by the way", "--inject")) == (0, "injected")
    lab.wait_until_heard("by the way")
    session.wait_for(state="idle", outcome="completed")
    kinds = ["prompt", "turn_end", "prompt", "prompt", "turn_end"]
    lab.until(lambda: [entry["kind"] for entry in session.entries("prompt,turn_end")] == kinds)
    assert session.texts("prompt")[-1] == "by the way"


@for_agents()
def test_a_killed_agent_is_not_running(lab, session):
    with session.busy():
        assert outcome(session.send("never sent")) == (0, "queued")
        pid = session.record()["pid"]
        lab.kill(pid)
        lab.until(lambda: lab.sh(f"grep -q '^State:.[^Z]' /proc/{pid}/status").status != 0)
        assert lab.run("monitor-ls", "--state", "running,waiting").check().records == []
        session.wait_for(state="failed", outcome="killed", orphaned=True, pid=None, queued=1)
    assert outcome(session.send("too late")) == (3, "refused")
    lab.wait_until_ended("monitor-host")
    assert not lab.heard("never sent")
