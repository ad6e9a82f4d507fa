"""Plays agents that have stopped answering: each takes connections and reads none of them.

Run in the sandbox, it prints its sessions' ids by agent, and stays until its input ends.
"""

import fcntl
import json
import os
import socket
import sys
import time
import uuid
from pathlib import Path

BRIDGES = Path.home() / ".local/state/agent-monitor/run/bridges"
kept_open: list[object] = []


def write(path: Path, content: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content) + "\n")


def listen_at(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    listener.listen(socket.SOMAXCONN)
    kept_open.append(listener)


def bridge(name: str, **more: object) -> str:
    session = {"id": str(uuid.uuid4()), "activity": "running", "cwd": "/"} | more
    listen_at(BRIDGES / f"{name}-{os.getpid()}.sock")
    write(BRIDGES / f"{name}-{os.getpid()}.bell", {"sessions": [session]})
    return str(session["id"])


def codex_daemon() -> str:
    home, id = Path.home() / ".codex", str(uuid.uuid4())
    identity = {"startTicks": int(Path("/proc/self/stat").read_text().split()[21])}
    write(home / "app-server-daemon/daemon.pid", {"pid": os.getpid(), "processIdentity": identity})
    listen_at(home / "app-server-control/app-server-control.sock")
    write(lock := home / f"thread-writer-locks/{id}.lock", "")
    fcntl.flock(os.open(lock, os.O_RDWR), fcntl.LOCK_EX)
    turn = {"type": "event_msg", "payload": {"type": "task_started"}}
    write(home / f"sessions/rollout-2027-01-02T12-00-00-{id}.jsonl", turn)
    return id


def lunos() -> str:
    listener = socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN)
    kept_open.append(listener)
    entry = {
        "version": 1,
        "pid": os.getpid(),
        "heartbeat": int(time.time() + 3600) * 1000,
        "control": {"port": listener.getsockname()[1], "token": "dummy"},
        "sessions": {"ses_silent": {"status": "busy", "permissions": 1}},
    }
    write(Path.home() / ".local/share/opencode/live/silent.json", entry)
    return "ses_silent"


if __name__ == "__main__":
    hosted = bridge("host.claude", host={"agent": "claude"})
    ids = {"claude": hosted, "codex": codex_daemon(), "lunos": lunos(), "omp": bridge("omp")}
    print(json.dumps(ids), flush=True)
    sys.stdin.read()
