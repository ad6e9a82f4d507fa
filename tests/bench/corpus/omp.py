"""Oh My Pi's journals."""

import re
from pathlib import Path

from corpus.journal import Call, Journal, Json, Usage, encode, iso, text_block

# USD per million tokens (input, output, cache read, cache write): omp journals carry a cost.
MODELS: dict[str, tuple[str, str, tuple[float, ...]]] = {
    "claude-opus-5": ("anthropic", "anthropic-messages", (5, 25, 0.5, 6.25)),
    "claude-sonnet-5": ("anthropic", "anthropic-messages", (2, 10, 0.2, 2.5)),
    "gpt-5.5": ("openai", "openai-responses", (5, 30, 0.5, 0)),
}


class Omp(Journal):
    agent = "omp"
    models = tuple(MODELS)
    title_slot_bytes = 256
    leaf: str | None = None

    def path(self) -> str:
        stamp = re.sub("[:.]", "-", iso(self.started))
        return f".omp/agent/sessions/-src-{Path(self.plan.cwd).name}/{stamp}_{self.id}.jsonl"

    def entry(self, kind: str, **fields: object) -> None:
        previous, self.leaf = self.leaf, self.hex(8)
        self.emit({"type": kind, "id": self.leaf, "parentId": previous,
                   "timestamp": iso(self.clock), **fields})

    def message(self, role: str, **fields: object) -> None:
        self.entry("message", message={"role": role, **fields, "timestamp": int(self.clock * 1000)})

    def assistant(self, blocks: list[Json], usage: Usage, stop_reason: str) -> None:
        provider, api, prices = MODELS[self.model]
        tokens = dict(zip(("input", "output", "cacheRead", "cacheWrite"), usage))
        cost = {name: count * price / 1e6 for (name, count), price in zip(tokens.items(), prices)}
        cost["total"] = sum(cost.values())
        self.message("assistant", content=blocks, api=api, provider=provider, model=self.model,
                     usage={**tokens, "totalTokens": sum(usage), "cost": cost},
                     stopReason=stop_reason, duration=self.rng.randint(900, 9000))

    def begin(self) -> None:
        title, now = self.prose(4)[:40], iso(self.clock)
        slot = {"type": "title", "v": 1, "title": title, "source": "auto", "updatedAt": now}
        unpadded = len(encode({**slot, "pad": ""}).encode()) + 1
        self.emit({**slot, "pad": " " * (self.title_slot_bytes - unpadded)})
        self.emit({"type": "session", "version": 3, "id": self.id, "timestamp": now,
                   "cwd": self.plan.cwd})
        self.entry("model_change", model=f"{MODELS[self.model][0]}/{self.model}")
        self.entry("thinking_level_change", thinkingLevel="high")

    def prompt(self, text: str) -> None:
        self.message("user", content=[text_block(text)], attribution="user")

    def step(self, remark: str | None, usage: Usage, call: Call) -> None:
        # omp keeps images in a blob store outside the journal, so call.image is dropped.
        use = {"type": "toolCall", "id": "call_" + self.hex(24), "name": "bash",
               "arguments": {"command": call.command}}
        self.assistant([text_block(remark), use] if remark else [use], usage, "toolUse")
        start = {"toolCallId": use["id"], "toolName": "bash", "startedAt": iso(self.clock),
                 "args": use["arguments"]}
        self.entry("custom", customType="tool_execution_start", data=start)
        self.wait(0.5)
        self.message("toolResult", toolCallId=use["id"], toolName="bash",
                     content=[text_block(call.output)], details={}, isError=False)

    def reply(self, text: str, usage: Usage) -> None:
        self.assistant([text_block(text)], usage, "stop")

    def finish(self) -> None:
        leaving = {"reason": "dispose", "kind": "normal", "recordedAt": iso(self.clock)}
        self.entry("custom", customType="session_exit", data=leaving)
