"""OpenCode's database, written as OpenCode writes it: each event also updates its row."""

import itertools
import json
import re
import sqlite3
import time
from typing import Any, Self

from lab.home import CAPTURES, Home
from lab.process import Record

FOLDER = ".local/share/opencode"
DUMP = (CAPTURES / "opencode/opencode.sql").read_text()
NO_TOKENS = {"input": 0, "output": 0, "reasoning": 0, "cache": {"read": 0, "write": 0}}

_numbers = itertools.count()


def captured_events(session: str) -> list[tuple[str, Record]]:
    capture = sqlite3.connect(":memory:")
    capture.executescript(DUMP)
    query = "SELECT type, data FROM event WHERE aggregate_id = ? ORDER BY seq"
    return [(type, json.loads(data)) for type, data in capture.execute(query, [session])]


class Database:
    """Stays open, as in a running OpenCode, so that what is written stays in the log."""

    def __init__(self, home: Home, name: str = f"{FOLDER}/opencode.db") -> None:
        self.path = home.write(name, "")
        self.connection = sqlite3.connect(self.path, timeout=0)
        self.connection.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL")
        schema = re.findall(r"^CREATE .*?;$", DUMP, re.M | re.S)
        self.connection.executescript("".join(schema))
        self.keeps_events = True

    def execute(self, sql: str, *values: object) -> None:
        with self.connection:
            self.connection.execute(sql, values)

    def publish(self, type: str, data: Record) -> None:
        with self.connection:
            self._project(type, data)
            if self.keeps_events:
                self._append(type, data)

    def _append(self, type: str, data: Record) -> None:
        [(seq,)] = self.connection.execute(
            "INSERT INTO event_sequence VALUES (?, 0, NULL)"
            " ON CONFLICT DO UPDATE SET seq = seq + 1 RETURNING seq",
            [data["sessionID"]],
        )
        event = {"aggregate_id": data["sessionID"], "seq": seq, "type": type}
        self._store("event", id=f"evt_{next(_numbers)}", data=data, **event)

    def _project(self, type: str, data: Record) -> None:
        item = dict(data.get("info") or data.get("part") or {})
        row = {"id": item.pop("id", None), "time_updated": int(time.time() * 1000)}
        own = {"session_id": item.pop("sessionID", None), "data": item}
        if type.startswith("session.next."):
            return
        if type.startswith("session."):
            self._store("session", **(row | _session_columns(item)))
        elif type == "message.updated.1":
            self._store("message", **row, **own, time_created=item["time"]["created"])
        elif type == "message.part.updated.1":
            message = item.pop("messageID")
            self._store("part", **row, **own, message_id=message, time_created=row["time_updated"])
        else:
            self.connection.execute("DELETE FROM message WHERE id = ?", [data["messageID"]])

    def _store(self, table: str, **row: object) -> None:
        values = [json.dumps(value) if isinstance(value, dict) else value for value in row.values()]
        marks = ", ".join("?" * len(row))
        self.connection.execute(f"REPLACE INTO {table} ({', '.join(row)}) VALUES ({marks})", values)


def _session_columns(info: Record) -> Record:
    columns = {name: info.get(name) for name in ("directory", "title", "metadata")}
    columns |= {f"time_{name}": moment for name, moment in info["time"].items()}
    columns["parent_id"] = info.get("parentID")
    return columns | {"project_id": "p", "slug": "", "version": ""}


class Conversation:
    """A session with a clock, which moves a second with each message and part."""

    def __init__(self, database: Database, id: str = "", **info: Any) -> None:
        self.database = database
        self.id = id or f"ses_{next(_numbers):026}"
        self.clock = int((time.time() - 3600) * 1000)
        times = {"created": self.clock, "updated": self.clock}
        title = "New session - 2027-01-02T12:00:00.000Z"
        self.info = {"id": self.id, "directory": "/src/app", "title": title, "time": times} | info
        self.messages: list[Record] = []
        self.publish("session.created.1", info=self.info)

    def publish(self, type: str, **data: object) -> Self:
        self.database.publish(type, {"sessionID": self.id, **data})
        return self

    def tick(self) -> int:
        self.clock += 1000
        return self.clock

    def begin(self, role: str, **fields: object) -> Self:
        ids = {"id": f"msg_{next(_numbers):026}", "sessionID": self.id}
        self.messages.append(ids | {"role": role, "time": {"created": self.tick()}} | fields)
        return self.publish("message.updated.1", info=self.messages[-1])

    def newest(self, role: str) -> Record:
        return [message for message in self.messages if message["role"] == role][-1]

    def part(self, role: str, id: str = "", **fields: object) -> Self:
        ids = {"id": id or f"prt_{next(_numbers):026}", "messageID": self.newest(role)["id"]}
        return self.publish("message.part.updated.1", part=ids | {"sessionID": self.id} | fields)

    def prompt(self, text: str, **fields: Any) -> Self:
        return self.begin("user", agent="build").part("user", type="text", text=text, **fields)

    def step(self, model: str = "mock") -> Self:
        return self.begin("assistant", modelID=model, cost=0, tokens=NO_TOKENS)

    def say(self, text: str, type: str = "text") -> Self:
        id, start = f"prt_{next(_numbers):026}", self.tick()
        self.part("assistant", id, type=type, text="", time={"start": start})
        return self.part("assistant", id, type=type, text=text, time={"start": start, "end": start})

    def tool(self, call: str, status: str, **state: object) -> Self:
        state |= {"status": status, "input": {"command": call}, "time": {"start": self.tick()}}
        id = f"prt_tool_{call}"
        return self.part("assistant", id, type="tool", tool="bash", callID=call, state=state)

    def complete(self, **fields: object) -> Self:
        step = self.newest("assistant")
        step |= fields | {"time": step["time"] | {"completed": self.tick()}}
        return self.publish("message.updated.1", info=step)

    def turn(self, prompt: str, model: str = "mock", cost: float = 0.5, **tokens: int) -> Self:
        self.prompt(prompt).step(model).say(f"Echo: {prompt}")
        return self.complete(finish="stop", cost=cost, tokens=NO_TOKENS | {"input": 100} | tokens)

    def undo_turn(self) -> Self:
        for _ in range(2):
            self.publish("message.removed.1", messageID=self.messages.pop()["id"])
        return self
