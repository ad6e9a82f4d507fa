"""How fast an ask becomes an event or a decision, and what an idle watcher costs."""

import re
import statistics
import time
from pathlib import Path
from typing import NamedTuple

from cli.journals import DAY, ClaudeJournal, CodexJournal
from lab.sandboxed import Lab
from lab.stand_in import StandIn
from measure import PAUSE_SECONDS, idle_wakeups

ASKS = 300
SESSIONS = 20_000
PROJECTS = 500


class Latency(NamedTuple):
    p50_ms: float
    p99_ms: float


class Footprint(NamedTuple):
    wakeups: int
    peak_mib: float
    watches: int


def add_history(lab: Lab) -> None:
    """Short sessions, since a watcher reads none of them."""
    for number in range(SESSIONS // 2):
        cwd, age = f"/src/project-{number % PROJECTS}", (1 + number % 90) * DAY
        ClaudeJournal(lab, cwd=cwd, age=age).prompt("hello")
        CodexJournal(lab, cwd=cwd, age=age).begin()


def ask_latency(lab: Lab, decides: bool) -> Latency:
    """From the moment that an ask is listed, until it is printed or its hook has ended, deciding."""
    deciding = ("monitor-approve", "--follow", "--match", "make test")
    follower = lab.spawn(*(deciding if decides else ("monitor-watch", "--asks")))
    agent = StandIn(lab)
    agent.begin_turn()
    times = []
    for _ in range(ASKS + 1):
        agent.prepare_ask("Bash", command="make test")
        lab.until(agent.is_hook_ready)
        time.sleep(PAUSE_SECONDS)
        start = agent.set_status("waiting")
        agent.decision() if decides else follower.next_record()
        times.append((time.perf_counter() - start) * 1000)
        agent.run_call()
    follower.close()
    agent.shell.close()
    percentiles = statistics.quantiles(times[1:], n=100)  # The first includes the start-up.
    return Latency(percentiles[49], percentiles[98])


def idle_footprint(lab: Lab) -> Footprint:
    agent = StandIn(lab)
    agent.begin_turn()
    watcher = lab.spawn("monitor-watch")
    watcher.next_record()
    time.sleep(3)  # A database's log is looked at a few more times after it is first watched.
    wakeups = idle_wakeups(watcher.pid)
    process = Path(f"/proc/{watcher.pid}")
    [peak] = re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())
    watches = sum(path.read_text().count("inotify wd:") for path in process.glob("fdinfo/*"))
    return Footprint(wakeups, int(peak) / 1024, watches)
