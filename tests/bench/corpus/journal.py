"""The conversation that every agent's journal records in its own format."""

import base64
import json
import math
import os
import random
import time
import uuid
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any, NamedTuple

from corpus.language import COMMON_WORDS, Language

Json = dict[str, Any]

MARKER = "zyxquartzine"
MARKER_CHANCE = {"prompt": 0.003, "reply": 0.003, "tool_result": 0.0003}
DAY = 86400
STEP_BYTES, COMPACT_AT_TOKENS = 5000, 180_000

encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode


class Plan(NamedTuple):
    seed: int | str
    cwd: str
    size: float
    end: float


class Usage(NamedTuple):
    input: int
    output: int
    cache_read: int
    cache_write: int


class Call(NamedTuple):
    command: str
    output: str
    image: str | None


def iso(seconds: float) -> str:
    whole, millis = divmod(int(seconds * 1000), 1000)
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(whole)) + f".{millis:03d}Z"


def lognormal(rng: random.Random, mean: float, sigma: float) -> float:
    return rng.lognormvariate(math.log(mean) - sigma**2 / 2, sigma)


def text_block(text: str, kind: str = "text") -> Json:
    return {"type": kind, "text": text}


class Journal(ABC):
    """Plays a conversation; a subclass's begin, prompt, step and reply write its records."""

    agent: str
    models: tuple[str, ...]

    def __init__(self, plan: Plan, language: Language, parent: "Journal | None" = None) -> None:
        self.plan, self.language, self.parent = plan, language, parent
        self.rng = random.Random(plan.seed)
        self.model = self.rng.choice(self.models)
        self.bills_cache_writes = self.model.startswith("claude")
        # The clock starts early enough for the whole conversation to be over by plan.end.
        steps = plan.size / STEP_BYTES
        self.max_step = min(20, DAY / 16 / steps)
        self.started = self.clock = plan.end - 600 - 2 * steps * self.max_step
        self.id = self.new_id()
        self.records: list[bytes] = []
        self.markers: list[str] = []
        self.children: list[Journal] = []
        self.size = self.prompts = 0
        self.total = Usage(0, 0, 0, 0)
        self.cached, self.uncached = 0, 14_000

    def hex(self, digits: int) -> str:
        return f"{self.rng.getrandbits(4 * digits):0{digits}x}"

    def uuid4(self) -> str:
        h = self.hex(30)
        return f"{h[:8]}-{h[8:12]}-4{h[12:15]}-a{h[15:18]}-{h[18:]}"

    def uuid7(self) -> str:
        return str(uuid.UUID(f"{int(self.clock * 1000):012x}7{self.hex(3)}a{self.hex(15)}"))

    def new_id(self) -> str:
        return self.uuid7()

    def opaque(self, size: int) -> str:
        return base64.b64encode(self.rng.randbytes(size)).decode()

    def prose(self, mean_words: int) -> str:
        return self.language.prose(self.rng, int(lognormal(self.rng, mean_words, 0.9)))

    def marked(self, text: str, where: str) -> str:
        self.uncached += len(text) // 4
        if self.rng.random() >= MARKER_CHANCE[where]:
            return text
        self.markers.append(where)
        return f"{text}\n{MARKER} {self.rng.choice(COMMON_WORDS)}"

    def wait(self, steps: float) -> None:
        pause = self.rng.uniform(0.1, steps * self.max_step)
        self.clock += min(pause, (self.plan.end - self.clock) / 8)

    def emit(self, record: Json) -> None:
        line = (encode(record) + "\n").encode()
        self.records.append(line)
        self.size += len(line)

    def bill(self) -> Usage:
        """The usage of one model request: the cached prefix is read, the rest is new."""
        self.wait(1)
        if self.cached > COMPACT_AT_TOKENS:
            self.cached, self.uncached = 0, 20_000
        output = 20 + int(lognormal(self.rng, 350, 1))
        fresh = self.rng.randint(1, 12) if self.bills_cache_writes else self.uncached
        usage = Usage(fresh, output, self.cached, self.uncached if self.bills_cache_writes else 0)
        self.total = Usage(*(a + b for a, b in zip(self.total, usage)))
        self.cached, self.uncached = self.cached + self.uncached, output
        return usage

    def make_call(self) -> Call:
        rng = self.rng
        command = rng.choice(("rg -n {} src/{}", "cat src/{}/{}.cpp", 'make test ARGS="{} {}"'))
        size = min(int(lognormal(rng, STEP_BYTES, 1.3)), 50_000)
        image = None
        if self.plan.size - self.size > 400_000 and rng.random() < 0.004:
            image = "iVBORw0KGgoA" + self.opaque(rng.randint(40_000, 300_000))
        output = self.marked(self.language.output(rng, size), "tool_result")
        return Call(command.format(*self.language.pick(rng, 2)), output, image)

    def play(self) -> None:
        self.begin()
        while True:
            self.prompt(self.prose(120) if self.parent else self.marked(self.prose(35), "prompt"))
            self.prompts += not self.parent
            while self.size < self.plan.size and (self.parent or self.rng.random() < 0.88):
                remark = self.prose(20) if self.rng.random() < 0.5 else None
                self.step(remark, self.bill(), self.make_call())
            self.answer = self.marked(self.prose(110), "reply")
            self.reply(self.answer, self.bill())
            if self.size >= self.plan.size:
                break
            self.wait(10)
        self.finish()

    @abstractmethod
    def path(self) -> str:
        """Where the journal belongs, relative to the home."""

    @abstractmethod
    def begin(self) -> None:
        """Writes what precedes the first prompt."""

    @abstractmethod
    def prompt(self, text: str) -> None:
        """Opens a turn."""

    @abstractmethod
    def step(self, remark: str | None, usage: Usage, call: Call) -> None:
        """Writes a tool call and its result."""

    @abstractmethod
    def reply(self, text: str, usage: Usage) -> None:
        """Closes a turn."""

    def finish(self) -> None:
        """Writes what follows the last reply, if anything."""

    def save(self, root: Path) -> list[Json]:
        """Writes this journal and its subagents', and returns their truth."""
        path = root / self.path()
        path.parent.mkdir(parents=True, exist_ok=True)
        content = b"".join(self.records)
        path.write_bytes(content)
        os.utime(path, (self.clock, self.clock))
        children = (row for child in self.children for row in child.save(root))
        return [self.truth(len(content)), *children]

    def truth(self, size: int) -> Json:
        return {
            "id": self.id, "agent": self.agent, "cwd": self.plan.cwd,
            "parent": self.parent and self.parent.id, "prompts": self.prompts,
            "tokens": self.total._asdict(), "markers": self.markers, "model": self.model,
            "started": iso(self.started), "updated": iso(self.clock),
            "path": self.path(), "bytes": size,
        }
