"""What the benchmark times. A new tool adds a line to JOBS."""

import random
import time
from collections.abc import Callable
from typing import NamedTuple

from cli.journals import ClaudeJournal as ShortJournal
from corpus.claude import Claude as ClaudeJournal
from corpus.journal import MARKER, Plan
from corpus.language import Language
from lab.agents import Claude, Codex
from lab.machine import Machine
from lab.sandboxed import HOME, PROJECT, Lab

# Values for the {fields} in a job's commands.
Fields = dict[str, str]

LONG_JOURNAL_BYTES = 32_000_000


def corpus_alone(lab: Lab) -> Fields:
    return {}


def long_journal(lab: Lab, size: int = LONG_JOURNAL_BYTES) -> Fields:
    plan = Plan(seed=0, cwd=str(PROJECT), size=size, end=time.time())
    journal = ClaudeJournal(plan, Language(random.Random(0)))
    journal.delegates = False  # Subagents would take a share of the bytes to files of their own.
    journal.play()
    journal.save(lab.home)
    return {"id": journal.id, "journal": str(HOME / journal.path())}


def live_agents(lab: Lab) -> Fields:
    """Claude Code waits at a dialog, and Codex has a thread loaded on its daemon."""
    # On starting, Codex indexes its history and Claude Code prunes its own. Neither may go on
    # beside the measurement, so the history comes back only once they are running.
    lab.sh("mkdir history && mv .claude .codex history").check()
    Claude(lab).start().request_approval("touch file")
    Codex(lab).start().say("hello")
    lab.sh("cp --archive --link history/. .").check()
    return {}


def search_index(lab: Lab) -> Fields:
    lab.run("monitor-grep", "--index").check()
    return {}


def two_machines(lab: Lab) -> Fields:
    """They share our processors, so a pause in each login stands in for the distance."""
    for name, seconds in (("near", 0.06), ("far", 0.08)):
        machine = Machine(lab, name)
        machine.write(".bashrc", f"sleep {seconds}")
        for _ in range(50):
            ShortJournal(machine).turn("hello")
    return {}


class Peer(NamedTuple):
    name: str
    command: str


class Job(NamedTuple):
    name: str
    ours: str
    peer: Peer
    speedup: float  # The target: the peer's time divided by ours.
    memory_mib: float | None = None  # The target for our peak, if there is one.
    scene: Callable[[Lab], Fields] = corpus_alone  # What is added to the corpus first.
    before_each: str = "true"


CCUSAGE = Peer("ccusage", "ccusage session --json --offline")
TOKSCALE = Peer("tokscale", "tokscale models --json --no-spinner --group-by client,session,model")
FIND = Peer("find", r"find .claude .codex .omp -name *.jsonl -printf '%p %s %T@\n'")
CLAUDE_AGENTS = Peer("claude agents", "claude agents --json")
TAIL_JQ = Peer("tail | jq", "sh -c 'tail -n 20 {journal} | jq -c .'")
CCUSAGE_DAILY = Peer("ccusage", "ccusage daily --json --offline")
RG = Peer("rg", f"rg {MARKER} .claude .codex .omp {{database}}")
RG_COUNT = Peer("rg -c", "rg -c the .claude .codex .omp {database}")
SLOWER = Peer("the slower", "monitor-ls --host far")
DROP_INDEX = "rm -rf .cache/agent-monitor"
# A search without an index leaves a process to build one, which must not run beside the next.
DROP_SEARCH_INDEX = f"sh -c 'while pgrep -xr DRS monitor-grep; do sleep 0.05; done; {DROP_INDEX}'"
GREP = "monitor-grep --subagents"

JOBS = (
    Job("ls --all, no index", "monitor-ls --all", CCUSAGE, 4, 50, before_each=DROP_INDEX),
    Job("ls --all, indexed", "monitor-ls --all", TOKSCALE, 25),
    Job("ls --all, indexed", "monitor-ls --all", FIND, 1),
    Job("ls --state waiting", "monitor-ls --state waiting", CLAUDE_AGENTS, 15, scene=live_agents),
    Job("usage --by day, indexed", "monitor-usage --by day", CCUSAGE_DAILY, 30),
    Job("grep, rare word, indexed", f"{GREP} {MARKER}", RG, 4, scene=search_index),
    Job("grep -c, common word, indexed", f"{GREP} -c the", RG_COUNT, 2, scene=search_index),
    Job("grep --tools", f"{GREP} --tools {MARKER}", RG, 0.5, scene=search_index),
    Job("grep, no index", f"{GREP} {MARKER}", RG, 0.5, before_each=DROP_SEARCH_INDEX),
    Job("tail -n 20, 32 MB", "monitor-tail -n 20 {id}", TAIL_JQ, 4, scene=long_journal),
    Job("ls, two hosts", "monitor-ls --host near --host far", SLOWER, 0.9, scene=two_machines),
)
