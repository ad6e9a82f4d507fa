"""What monitor-send does above the agents: arguments, confirmation, parking, callers, privacy."""

import json
import signal

import pytest

from lab.agents import Claude, Codex
from lab.session import Session, outcome

STATE = ".local/state/agent-monitor"


@pytest.fixture
def pair(lab):
    return Session.of(Claude(lab).set_up().start()), Session.of(Codex(lab).start())


def audit_log(lab):
    return [json.loads(line) for line in (lab.home / STATE / "audit.jsonl").open()]


def hide_journal(lab, session):
    """Puts a folder in its place, so that nothing sent to the session is confirmed."""
    journal = lab.run("monitor-ls", session.id).check().records[0]["journal"]
    lab.until(lambda: lab.sh(f"rm -f {journal} && mkdir {journal}").status == 0)


def test_arguments(lab, pair):
    first, second = pair

    def sends(arguments, text, to, stdin=None):
        result = lab.run("monitor-send", *arguments, stdin=stdin).check()
        assert [receipt["session"] for receipt in result.records] == [one.id for one in to]
        for session in to:
            session.wait_for_last_prompts(text)
            session.wait_for(state="idle")

    sends([first.name, "--", "use", "--now", "on", second.name], f"use --now on {second.name}", [first])
    sends(["-y", first.name, second.name, "to", "both"], "to both", pair)
    sends(["-y", "-m", "-dashed", second.id, first.id, second.name], "-dashed", [second, first])
    sends([second.id[-8:], "--", "--help"], "--help", [second])
    sends([first.name], "from\nstdin", [first], stdin="from\nstdin")
    sends(["-y", "-m", "piped"], "piped", [second], stdin=json.dumps(second.record()))
    sends(["-m", "nobody"], "nobody", [], stdin="")

    for arguments, stdin in [
        (["-y", first.name, "@99", "lost"], ""),
        (["-y"], first.id),
        (["--now", "--inject", first.name, "lost"], ""),
        ([first.name], " \n"),
        ([first.name], b"lost \xff"),
    ]:
        assert outcome(lab.run("monitor-send", *arguments, stdin=stdin)) == (2,), arguments
    assert not lab.heard("lost")


def test_several_or_piped_sessions_need_confirmation(lab, pair):
    first, second = pair
    piped = "monitor-ls --agent codex | monitor-send -m"
    for script in (f"monitor-send {first.name} {second.name} unasked", f"{piped} unasked"):
        refused = lab.sh(script)
        assert outcome(refused) == (3,)
        assert "--yes" in refused.stderr

    for text, key, ending in (("unasked", "n", "status 3"), ("confirmed", "y", "status 0")):
        terminal = lab.terminal("sh", "-c", f"{piped} {text}; echo status $?; cat")
        terminal.wait_for("Send the prompt to 1 session? [y/N]")
        assert f"{second.name}  idle" in terminal.screen()
        terminal.press(key, "Enter")
        terminal.wait_for(ending)
    second.wait_for_last_prompts("hello", "confirmed")
    assert not lab.heard("unasked")


@pytest.mark.parametrize("driver", [Claude, Codex])
def test_a_failure_or_an_interrupt_parks_the_queue(lab, driver):
    session = Session.of(driver(lab).start())
    with session.busy(then="[[fail 400]]"):
        assert outcome(session.send("parked first")) == (0, "queued")
    failed = session.wait_for(state="failed", outcome="error", queued=1, parked=True)
    assert "scripted failure" in failed["error"]
    assert outcome(session.send("try again")) == (0, "sent")
    session.wait_for(state="idle", outcome="completed")

    session.agent.request_approval("touch stopped")
    assert outcome(session.send("parked second")) == (0, "queued")
    session.agent.deny()
    session.wait_for(state="idle", outcome="interrupted", queued=2, parked=True)
    lab.wait_until_ended("monitor-host")
    assert not lab.heard("parked ")


@pytest.mark.parametrize("inside", [0, 1], ids=["claude", "codex"])
def test_an_agent_may_deny_but_not_allow_and_its_words_are_signals(lab, pair, inside):
    caller, other = pair[inside], pair[1 - inside]
    other.agent.request_approval("touch forbidden")
    other.wait_for_ask()
    lab.write(
        "project/script",
        f"""PATH={lab.env["PATH"]}
            monitor-approve {other.name} > allowing
            monitor-approve --deny --reason 'not that' {other.name} > denying
            monitor-send {other.name} news from a peer
            touch done""",
    )
    caller.agent.request_approval("sh script")
    caller.wait_for_ask()
    caller.approve().check()
    lab.wait_for_file("done")
    receipts = lab.run("cat", "project/allowing", "project/denying")
    assert outcome(receipts) == (0, "refused", "denied")
    assert caller.id in receipts.records[0]["error"]
    lab.wait_until_heard(f"[from session {caller.id}] not that")
    lab.until(lambda: f"[from session {caller.id}] news from a peer" in other.texts("signal"))
    assert other.wait_for(state="idle")["prompts"] == 2
    assert not lab.has_file("forbidden")
    assert [r["caller"] for r in audit_log(lab) if r["result"] == "denied"] == [caller.id]


def test_the_audit_log_has_every_act_and_nobodys_words(lab, pair):
    session, _ = pair
    session.agent.request_approval("touch secret-command")
    ask = session.wait_for_ask()["id"]
    message = session.send("secret-prompt").check().records[0]["message"]
    processes = lab.run("ps", "-eww", "-o", "args").check().stdout
    assert "monitor-host" in processes and "secret" not in processes
    session.approve("--deny", "--reason", "secret-reason").check()
    lab.wait_until_ended("monitor-host")
    session.wait_for(state="idle")
    assert lab.run("monitor-approve", ask).status == 3
    session.agent.request_answer()
    question = session.wait_for_ask(kind="question")["id"]
    session.approve("--answer", "secret-answer").check()

    fields = ("action", "result", "decision", "ask", "message", "chars")
    acts = [tuple(r[field] for field in fields if r[field] is not None) for r in audit_log(lab)]
    assert sorted(acts) == sorted([
        ("send", "queued", message, 13),
        ("attempt", "deny", ask),
        ("approve", "denied", "deny", ask),
        ("dequeue", message, 13),
        ("send", "sent", message, 13),
        ("approve", "stale", "allow", ask),
        ("attempt", "answer", question),
        ("approve", "answered", "answer", question),
    ])
    lab.wait_until_ended("monitor-hook")
    assert lab.run("grep", "-rl", "secret-", STATE).lines == []
    assert lab.run("find", STATE, "-perm", "/077").check().lines == []


def test_a_send_that_is_killed_is_in_the_audit_log(lab):
    session = Session.of(Claude(lab).start())
    hide_journal(lab, session)
    sender = lab.spawn("monitor-send", session.name, "cut short")
    lab.wait_until_heard("cut short")
    sender.signal(signal.SIGKILL)
    sender.wait()
    last = audit_log(lab)[-1]
    assert (last["action"], last["result"], last["session"]) == ("attempt", None, session.id)


def test_trouble_after_the_delivery_is_no_refusal(lab):
    session = Session.of(Claude(lab).start())
    with session.busy(then=session.agent.harmless_marker):
        lab.write(f"{STATE}/state.sqlite", "not a database" * 100)
        assert outcome(lab.run("monitor-send", "--inject", session.id, "first")) == (2, "injected")
    (lab.home / STATE / "state.sqlite").unlink()
    lab.until(lambda: lab.run("monitor-ls", session.id).records[0]["state"] == "idle")

    hide_journal(lab, session)
    assert outcome(lab.run("monitor-send", session.id, "unrecorded")) == (6, "unconfirmed")
    lab.wait_until_heard("unrecorded")
