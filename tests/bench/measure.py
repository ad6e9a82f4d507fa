"""Measurements of a command in the sandbox."""

import json
import re
import shlex
import statistics
import time
import uuid
from pathlib import Path
from typing import NamedTuple

from corpus.journal import iso
from lab.process import Process
from lab.sandboxed import Lab

PATIENCE = 600.0
TURNS = 8
TURN_MS = 400
APPENDS = 500
# Long enough for a follower to fall asleep, so that each latency includes waking it.
PAUSE_SECONDS = 0.01
IDLE_SECONDS = 5


class Cost(NamedTuple):
    median_ms: float
    peak_mib: float


class Following(NamedTuple):
    p50_ms: float
    p99_ms: float
    idle_wakeups: int


class Trial(NamedTuple):
    command: str
    before_each: str = "true"
    before_turn: str = "true"  # A line for the shell.


def cost_of(lab: Lab, trial: Trial, runs: int) -> Cost:
    times = _times_ms(lab, trial, "--warmup=1", f"--runs={runs}")
    return Cost(statistics.median(times), _run_once(lab, trial)[1])


def costs_side_by_side(lab: Lab, *trials: Trial) -> list[Cost]:
    """They take turns, so that a slow spell of the machine's meets them all."""
    runs, peaks = [], []
    for trial in trials:
        first_ms = min(_times_ms(lab, trial, "--warmup=1", "--runs=2"))
        runs.append(max(2, round(TURN_MS / first_ms)))
        printed, peak_mib = _run_once(lab, trial)
        if not printed:
            raise RuntimeError(f"{trial.command} printed nothing, so its time means nothing")
        peaks.append(peak_mib)
    times: list[list[float]] = [[] for _ in trials]
    for _ in range(TURNS):
        for trial, count, its_times in zip(trials, runs, times):
            # tokscale's cache needs two runs to settle once OpenCode's log has been removed.
            its_times += _times_ms(lab, trial, "--warmup=2", f"--runs={count}")
    return [Cost(statistics.median(its_times), peak) for its_times, peak in zip(times, peaks)]


def _times_ms(lab: Lab, trial: Trial, *amount: str) -> list[float]:
    lab.sh(trial.before_turn).check()
    lab.run(
        *("hyperfine", "--shell=none", "--output=pipe", *amount, "--prepare", trial.before_each),
        *("--export-json", "timing.json", trial.command),
        timeout=PATIENCE,
    ).check()
    (timing,) = json.loads((lab.home / "timing.json").read_text())["results"]
    return [seconds * 1000 for seconds in timing["times"]]


def _run_once(lab: Lab, trial: Trial) -> tuple[int, float]:
    """How many bytes it prints, and its peak memory in MiB."""
    lab.run(*shlex.split(trial.before_each)).check()
    timed = ("time", "--format=%M", "--output=peak", *shlex.split(trial.command))
    lab.run("sh", "-c", '"$@" >printed', "sh", *timed, timeout=PATIENCE).check()
    return (lab.home / "printed").stat().st_size, int((lab.home / "peak").read_text()) / 1024


def following(lab: Lab, command: str, journal: Path) -> Following:
    """Appends prompts to a Claude Code journal. The command must first print what is there."""
    follower = lab.spawn(*shlex.split(command))
    follower.next_line()
    latencies = [_latency_ms(follower, journal) for _ in range(APPENDS)]
    percentiles = statistics.quantiles(latencies, n=100)
    wakeups = idle_wakeups(follower.pid)
    follower.close()
    return Following(percentiles[49], percentiles[98], wakeups)


def _latency_ms(follower: Process, journal: Path) -> float:
    unique = str(uuid.uuid4())
    prompt = {
        "type": "user",
        "uuid": unique,
        "sessionId": journal.stem,
        "timestamp": iso(time.time()),
        "origin": {"kind": "human"},
        "message": {"role": "user", "content": unique},
    }
    time.sleep(PAUSE_SECONDS)
    with journal.open("ab", buffering=0) as file:
        start = time.perf_counter()
        file.write(json.dumps(prompt, separators=(",", ":")).encode() + b"\n")
        while unique not in follower.next_line():
            pass
        return (time.perf_counter() - start) * 1000


def idle_wakeups(pid: int) -> int:
    time.sleep(1)
    before = _context_switches(pid)
    time.sleep(IDLE_SECONDS)
    return _context_switches(pid) - before


def _context_switches(pid: int) -> int:
    statuses = "".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status"))
    if not statuses:
        raise ProcessLookupError("the follower has exited")
    return sum(map(int, re.findall(r"ctxt_switches:\s*(\d+)", statuses)))
