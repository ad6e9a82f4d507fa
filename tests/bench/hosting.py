"""What a host costs, and how soon a queued prompt follows the end of a turn."""

import statistics
from typing import NamedTuple

from lab.agents import Claude
from lab.hosted import Hosted
from lab.sandboxed import HOME, Lab

TURNS = 50

# Stands between the host and the real program, and notes when each line passes.
RELAY = """#!/usr/bin/python3
import os, subprocess, sys, threading, time
log = open(os.path.expanduser("~/passed"), "a", buffering=1)
def relay(source, sink, mark, name):
    for line in source:
        if mark in line:
            print(name, time.monotonic(), file=log)
        sink.write(line)
        sink.flush()
    sink.close()
agent = subprocess.Popen([os.environ["REAL_CLAUDE"], *sys.argv[1:]], stdin=-1, stdout=-1)
inward = (sys.stdin.buffer, agent.stdin, b'"type":"user"', "prompt")
threading.Thread(target=relay, args=inward, daemon=True).start()
relay(agent.stdout, sys.stdout.buffer, b'"type":"result"', "end")
"""


class Hosting(NamedTuple):
    own_mib: float  # Anonymous memory: the program's pages are shared by all hosts.
    resident_mib: float
    p50_ms: float
    p90_ms: float


def hosting(lab: Lab) -> Hosting:
    agent = Claude(lab)
    lab.env["REAL_CLAUDE"] = lab.sh("command -v claude").check().stdout.strip()
    lab.write("relay/claude", RELAY).chmod(0o755)
    lab.env["PATH"] = f"{HOME}/relay:{lab.env['PATH']}"
    session = Hosted.at_rest(agent)
    with session.busy():
        for number in range(TURNS):
            session.send(f"prompt {number}").check()
        lab.write("passed", "")
    lab.run("monitor-wait", session.name).check()

    passed = [line.split() for line in (lab.home / "passed").read_text().splitlines()]
    ends, prompts = ([float(at) for name, at in passed if name == kind] for kind in ("end", "prompt"))
    delays = [(prompt - end) * 1000 for end, prompt in zip(ends, prompts)]
    deciles = statistics.quantiles(delays, n=10)
    status = lab.run("cat", f"/proc/{session.record()['pid']}/status").check().lines
    mib = {line.split(":")[0]: int(line.split()[1]) / 1024 for line in status if line.endswith("kB")}
    return Hosting(mib["RssAnon"], mib["VmRSS"], deciles[4], deciles[8])
