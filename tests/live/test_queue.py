"""Prompts that are held back, and what monitor-queue does with them."""

import json

from lab.agents import Claude
from lab.session import Session, outcome


def listed(lab, *fields):
    return [tuple(row[name] for name in fields) for row in lab.run("monitor-queue").check().records]


def test_parked_prompts_are_sent_in_order_or_discarded(lab):
    session = Session.of(Claude(lab).start())

    def park(*texts):
        with session.busy(then="[[fail 400]]"):
            for text in texts:
                assert outcome(session.send(text)) == (0, "queued")
        session.wait_for(state="failed", queued=len(texts), parked=True)

    park("first\nof two", "second")
    assert listed(lab, "position", "text", "parked", "orphaned") == [
        (1, "first\nof two", True, False),
        (2, "second", True, False),
    ]
    assert "parked  first↵of two" in lab.run("monitor-queue", "--table").stdout
    assert lab.run("monitor-queue", "--discard").status == 2
    assert outcome(lab.run("monitor-queue", "--send", session.name)) == (0, "queued", "queued")
    lab.wait_until_heard("second")
    session.wait_for(state="idle", queued=0)
    session.wait_for_last_prompts("first\nof two", "second")

    park("unwanted")
    assert outcome(lab.sh("monitor-queue | monitor-queue --discard -")) == (0, "discarded")
    assert session.record()["queued"] == 0 and not lab.heard("unwanted")
    log = (lab.home / ".local/state/agent-monitor/audit.jsonl").read_text()
    assert json.loads(log.splitlines()[-1])["result"] == "discarded" and "unwanted" not in log


def test_an_orphaned_queue_waits_for_the_word(lab):
    session = Session.of(Claude(lab).start())
    with session.busy():
        session.send("left behind").check()
        record = session.record()
        lab.kill(record["pid"], "KILL")
        session.wait_for(pid=None, orphaned=True)
    assert outcome(session.send("too early")) == (3, "refused")

    Claude(lab).start("--resume", record["id"])
    session.wait_for(presence="live", queued=1, orphaned=True)
    assert listed(lab, "text", "orphaned") == [("left behind", True)]
    assert not lab.heard("left behind")
    assert outcome(lab.run("monitor-queue", "--send", session.name)) == (0, "queued")
    lab.wait_until_heard("left behind")


def test_a_dead_host_is_restarted_and_a_deleted_sessions_queue_stays_in_reach(lab):
    session = Session.of(Claude(lab).start())
    with session.busy():
        session.send("after the host").check()
        lab.until(lambda: lab.run("pkill", "-KILL", "monitor-host").status == 0)
        lab.wait_until_ended("monitor-host")
    session.wait_for(state="idle", queued=1)
    lab.run("monitor-queue").check()
    lab.wait_until_heard("after the host")
    session.wait_for_last_prompts("after the host")  # The journal trails, and busy() counts them.
    session.wait_for(state="idle", queued=0)

    with session.busy():
        session.send("nowhere to go").check()
        record = session.record()
        lab.kill(record["pid"], "KILL")
        session.wait_for(pid=None)
    lab.run("rm", record["journal"]).check()
    assert listed(lab, "session", "orphaned") == [(record["id"], True)]
    assert outcome(lab.run("monitor-queue", "--discard", record["id"])) == (0, "discarded")
    assert listed(lab) == []
