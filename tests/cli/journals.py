"""Small journals in the agents' formats, written record by record as the agents write them."""

import json
import re
import shutil
import time
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from lab.home import Home
from lab.process import Process, Record

HOUR = 3600
DAY = 24 * HOUR


def timestamp(epoch: float) -> str:
    return datetime.fromtimestamp(epoch, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def line(record: Record) -> bytes:
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"


def timed_id(epoch: float) -> str:
    """A version 7 UUID, as Codex makes them."""
    milliseconds = f"{int(epoch * 1000):012x}"
    return f"{milliseconds[:8]}-{milliseconds[8:]}-7{str(uuid.uuid4())[15:]}"


class Journal:
    """A file with a clock, which moves a second with each record."""

    id: str
    path: Path
    clock: float

    def tick(self) -> str:
        self.clock += 1
        return timestamp(self.clock)

    def append(self, content: bytes) -> Self:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("ab") as file:
            file.write(content)
        return self

    def replace(self, content: bytes) -> None:
        """Puts a new file in its place."""
        draft = self.path.with_name("draft")
        draft.write_bytes(content)
        draft.replace(self.path)

    def move(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.path = self.path.rename(folder / self.path.name)


class ClaudeJournal(Journal):
    def __init__(
        self, home: Home, id: str = "", cwd: str | Path = "/src/app", age: float = HOUR
    ) -> None:
        self.home = home
        self.id = id or str(uuid.uuid4())
        self.clock = time.time() - age
        self.envelope: Record = {"sessionId": self.id, "cwd": str(cwd), "version": "2.1.358"}
        slug = re.sub("[^A-Za-z0-9]", "-", str(cwd))
        self.path = home.home / ".claude/projects" / slug / f"{self.id}.jsonl"

    def record(self, type: str, **fields: Any) -> bytes:
        """The line, without writing it."""
        own = {"type": type, "uuid": str(uuid.uuid4()), "timestamp": self.tick()}
        return line(own | self.envelope | fields)

    def prompt_line(self, content: Any, **fields: Any) -> bytes:
        return self.record("user", message={"role": "user", "content": content}, **fields)

    def prompt(self, content: Any, **fields: Any) -> Self:
        return self.append(self.prompt_line(content, **fields))

    def answer(self, block: Record, message: Record, **fields: Any) -> Self:
        usual = {
            "id": f"msg_{uuid.uuid4().hex}",
            "model": "claude-opus-4-5",
            "content": [block],
            "stop_reason": "end_turn",
            "usage": {"input_tokens": 100, "output_tokens": 20},
        }
        return self.append(self.record("assistant", message=usual | message, **fields))

    def reply(self, text: str = "Done.", **message: Any) -> Self:
        return self.answer({"type": "text", "text": text}, message)

    def call(self, id: str, command: str) -> Self:
        block = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}
        return self.answer(block, {"stop_reason": "tool_use"})

    def result(self, id: str, output: str) -> Self:
        return self.prompt([{"type": "tool_result", "tool_use_id": id, "content": output}])

    def turn(self, prompt: str, reply: str = "Done.") -> Self:
        return self.prompt(prompt).reply(reply)

    def subagent(self, id: str) -> "ClaudeJournal":
        child = ClaudeJournal(self.home, id)
        child.clock = self.clock
        child.envelope = self.envelope | {"isSidechain": True, "agentId": id}
        child.path = self.path.with_suffix("") / f"subagents/agent-{id}.jsonl"
        return child

    def fork(self, is_marked: bool) -> "ClaudeJournal":
        """Copies the conversation, as /branch does with marks and `-p --fork-session` without."""
        fork = ClaudeJournal(self.home, cwd=self.envelope["cwd"])
        fork.clock = max(fork.clock, self.clock)
        mark = {"forkedFrom": {"sessionId": self.id}} if is_marked else {}
        if not is_marked:
            fork.append(line({"type": "queue-operation", "timestamp": fork.tick()}))
        for record in map(json.loads, self.path.read_bytes().splitlines()):
            if "uuid" in record:
                fork.append(line(record | {"sessionId": fork.id} | mark))
        return fork


class CodexJournal(Journal):
    """Nothing is written before begin()."""

    def __init__(self, home: Home, cwd: str | Path = "/src/app", age: float = HOUR) -> None:
        self.home = home
        self.cwd = str(cwd)
        self.clock = time.time() - age
        self.id = timed_id(self.clock)
        self.path = self._path_for(self.id)

    def _path_for(self, ids: str) -> Path:
        stem = time.strftime("%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S", time.gmtime(self.clock))
        return self.home.home / f".codex/sessions/{stem}-{ids}.jsonl"

    def add(self, envelope: str, /, **payload: Any) -> Self:
        return self.append(line({"timestamp": self.tick(), "type": envelope, "payload": payload}))

    def event(self, type: str, **payload: Any) -> Self:
        return self.add("event_msg", type=type, **payload)

    def begin(self, **header: Any) -> Self:
        self.add("session_meta", id=self.id, cwd=self.cwd, timestamp=self.tick(), **header)
        return self.add("turn_context", model="gpt-5", cwd=self.cwd)

    def _say(self, type: str, text: str) -> Self:
        content = [{"type": "text", "text": text}]
        return self.event("item_completed", item={"type": type, "content": content})

    def prompt(self, text: str) -> Self:
        return self.event("task_started")._say("UserMessage", text)

    def reply(self, text: str = "Done.") -> Self:
        usage = {"input_tokens": 1100, "cached_input_tokens": 1000, "output_tokens": 20}
        self.add("token_usage_record", response_id=uuid.uuid4().hex, usage=usage)
        return self._say("AgentMessage", text).event("task_complete")

    def call(self, id: str, command: str) -> Self:
        call = {"call_id": id, "name": "exec_command", "arguments": json.dumps({"cmd": command})}
        return self.add("response_item", type="function_call", **call)

    def result(self, id: str, output: str) -> Self:
        return self.add("response_item", type="function_call_output", call_id=id, output=output)

    def turn(self, prompt: str, reply: str = "Done.") -> Self:
        return self.prompt(prompt).reply(reply)

    def here(self) -> Record:
        """The present end of the history, for a fork or a revert to go on from."""
        return {"thread_id": self.path.stem[-36:], "end_byte_offset": self.path.stat().st_size}

    def fork(self) -> "CodexJournal":
        fork = CodexJournal(self.home, self.cwd, time.time() - self.clock)
        return fork.begin(forked_from_id=self.id, history_base=self.here())

    def revert(self, base: Record) -> Self:
        self.path = self._path_for(f"{self.id}_{timed_id(self.clock)}")
        return self.begin(history_base=base)

    def archive(self) -> None:
        self.move(self.home.home / ".codex/archived_sessions")


def compress(home: Home, path: Path) -> None:
    home.run("zstd", "--quiet", "--rm", path).check()


def listing(home: Home, *arguments: str) -> list[Record]:
    result = home.run("monitor-ls", *arguments).check()
    assert result.stderr == ""
    return result.records


def listed(home: Home, *arguments: str) -> list[str]:
    return [session["id"] for session in listing(home, *arguments)]


def everything(home: Home) -> dict[str, Record]:
    sessions = listing(home, "--all", "--archived", "--subagents")
    by_id = {session["id"]: session for session in sessions}
    assert len(by_id) == len(sessions)
    return by_id


def session_of(home: Home, journal: Journal) -> Record:
    (session,) = listing(home, journal.id)
    return session


def entries(home: Home, *arguments: str) -> list[Record]:
    result = home.run("monitor-tail", *arguments).check()
    assert result.stderr == ""
    return result.records


def texts(home: Home, id: str, kind: str = "prompt", *arguments: str) -> list[str]:
    return [entry["text"] for entry in entries(home, "--all", "--kind", kind, id, *arguments)]


def wait_until_asleep(process: Process) -> None:
    """Until a follower has dealt with every change so far, since a change makes it runnable."""
    status = Path(f"/proc/{process.pid}/status")
    while "State:\tS" not in status.read_text():
        assert process.running, process.stderr.so_far()
        time.sleep(0.001)


def wait_until_stamp_holds(home: Home, path: Path) -> None:
    """Within a tick of the file system's clock, a file's time would not tell two versions apart."""
    home.until(lambda: time.time() > path.stat().st_ctime + 0.05)


def cache_of(home: Home) -> Path:
    return home.home / ".cache/agent-monitor"


def state_of(home: Home) -> Path:
    return home.home / ".local/state/agent-monitor"


def answers(home: Home) -> list[list[Record]]:
    """What the three tools that keep a cache say."""
    commands = (
        "monitor-ls --all --archived --subagents",
        "monitor-grep --subagents -i 'the|echo'",
        "monitor-usage --by session",
    )
    return [home.sh(command).check().records for command in commands]


def as_if_fresh(home: Home) -> dict[str, Record]:
    """Every session, after checking that the index in use says what a new one does."""
    indexed = everything(home)
    assert everything(home) == indexed
    shutil.rmtree(cache_of(home))
    assert everything(home) == indexed
    return indexed
