"""OpenCode's database: rows for each message and part, and an event for each version of those."""

import re
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from corpus.journal import Call, Journal, Json, Usage, encode

DATABASE = ".local/share/opencode/opencode.db"
CAPTURE = Path(__file__).resolve().parents[2] / "captures/opencode/opencode.sql"
# USD per million tokens (input, output, cache read, cache write): OpenCode records a cost.
MODELS: dict[str, tuple[str, tuple[float, ...]]] = {
    "claude-opus-5": ("anthropic", (5, 25, 0.5, 6.25)),
    "gpt-5.5": ("openai", (5, 30, 0.5, 0)),
}
COLUMNS = {
    "session": "id, project_id, slug, directory, title, version, agent, time_created, time_updated",
    "event_sequence": "aggregate_id, seq",
    "event": "id, aggregate_id, seq, type, data",
    "message": "id, session_id, time_created, time_updated, data",
    "part": "id, message_id, session_id, time_created, time_updated, data",
}

# Rows by their table and key.
Tables = dict[str, dict[str, tuple[object, ...]]]


class OpenCode(Journal):
    agent = "opencode"
    models = tuple(MODELS)
    ids_made = 0

    def path(self) -> str:
        return DATABASE

    def now(self) -> int:
        return int(self.clock * 1000)

    def new_id(self) -> str:
        return f"ses_{~(self.now() << 12) % 2**48:012x}{self.hex(14)}"

    def rising_id(self, prefix: str) -> str:
        self.ids_made += 1
        return f"{prefix}_{self.now() % 2**36:09x}{self.ids_made:05x}{self.hex(12)}"

    def event(self, kind: str, **data: object) -> None:
        id, text = self.rising_id("evt"), encode({"sessionID": self.id, **data})
        self.tables["event"][id] = (id, self.id, len(self.tables["event"]), f"{kind}.1", text)
        self.size += len(text)

    def touch(self, kind: str = "session.updated") -> None:
        created, cwd = int(self.started * 1000), self.plan.cwd
        self.tables["session"][self.id] = (
            self.id, "global", "calm-otter", cwd, self.title, "1.19.5", "build", created, self.now()
        )
        self.event(kind, info={"id": self.id, "directory": cwd, "title": self.title,
                               "time": {"created": created, "updated": self.now()}})

    def message(self, id: str, data: Json) -> None:
        created = data["time"]["created"]
        self.tables["message"][id] = (id, self.id, created, self.now(), encode(data))
        self.event("message.updated", info={"id": id, "sessionID": self.id, **data})

    def part(self, message: str, *versions: Json) -> None:
        id, last = self.rising_id("prt"), encode(versions[-1])
        self.tables["part"][id] = (id, message, self.id, self.now(), self.now(), last)
        self.size += len(last)
        for data in versions:
            ids = {"id": id, "sessionID": self.id, "messageID": message}
            self.event("message.part.updated", part=ids | data, time=self.now())

    def begin(self) -> None:
        self.tables: Tables = {table: {} for table in COLUMNS}
        self.title = self.prose(4)[:40]
        self.touch("session.created")

    def prompt(self, text: str) -> None:
        self.user = self.rising_id("msg")
        model = {"providerID": MODELS[self.model][0], "modelID": self.model}
        self.message(self.user, {"role": "user", "time": {"created": self.now()},
                                 "agent": "build", "model": model})
        self.part(self.user, {"type": "text", "text": text})
        self.touch()

    def step(self, remark: str | None, usage: Usage, call: Call | None) -> None:
        id, start, (provider, prices) = self.rising_id("msg"), self.now(), MODELS[self.model]
        opened = {"role": "assistant", "time": {"created": start}, "parentID": self.user,
                  "modelID": self.model, "providerID": provider, "mode": "build", "agent": "build",
                  "path": {"cwd": self.plan.cwd, "root": self.plan.cwd}}
        self.message(id, opened | spent(Usage(0, 0, 0, 0), prices))
        self.part(id, {"type": "step-start", "snapshot": self.hex(40)})
        if remark:
            self.part(id, {"type": "text", "text": "", "time": {"start": start}},
                      {"type": "text", "text": remark, "time": {"start": start, "end": start}})
        if call:
            self.run(id, call)
        finish = "tool-calls" if call else "stop"
        self.part(id, {"type": "step-finish", "reason": finish, **spent(usage, prices)})
        finished = opened | spent(usage, prices) | {"finish": finish}
        self.message(id, finished)
        self.message(id, finished | {"time": {"created": start, "completed": self.now()}})
        self.touch()

    def run(self, message: str, call: Call) -> None:
        start = self.now()
        self.wait(0.5)
        running = {"status": "running", "input": {"command": call.command},
                   "time": {"start": start}}
        completed = running | {"status": "completed", "output": call.output,
                               "metadata": {"exit": 0}, "time": {"start": start, "end": self.now()}}
        tool = {"type": "tool", "tool": "bash", "callID": "call_" + self.hex(24)}
        states = ({"status": "pending", "input": {}, "raw": ""}, running, completed)
        self.part(message, *(tool | {"state": state} for state in states))

    def reply(self, text: str, usage: Usage) -> None:
        self.step(text, usage, None)

    def finish(self) -> None:
        self.tables["event_sequence"][self.id] = (self.id, len(self.tables["event"]) - 1)


def spent(usage: Usage, prices: tuple[float, ...]) -> Json:
    """OpenCode counts reasoning apart from the rest of the output."""
    reasoning = usage.output // 3
    return {
        "cost": sum(count * price for count, price in zip(usage, prices)) / 1e6,
        "tokens": {"input": usage.input, "output": usage.output - reasoning, "reasoning": reasoning,
                   "cache": {"read": usage.cache_read, "write": usage.cache_write}},
    }


def write_database(root: Path, sessions: Iterable[tuple[Tables, Json]]) -> list[Json]:
    """Stores the sessions under the schema that OpenCode itself made, and returns their truth."""
    (root / DATABASE).parent.mkdir(parents=True)
    truth = []
    with closing(sqlite3.connect(root / DATABASE)) as database:
        database.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        for statement in re.findall(r"^CREATE .*?;$", CAPTURE.read_text(), re.M | re.S):
            database.execute(statement)
        for tables, row in sessions:
            for table, columns in COLUMNS.items():
                insert = f"INSERT INTO {table} ({columns}) VALUES (?{', ?' * columns.count(',')})"
                database.executemany(insert, tables[table].values())
            truth.append(row)
        database.commit()
        database.execute("PRAGMA journal_mode = WAL")
    return truth
