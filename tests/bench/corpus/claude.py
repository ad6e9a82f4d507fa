"""Claude Code's journals, with subagents."""

import re
from pathlib import Path

from corpus.journal import MARKER, Call, Journal, Json, Usage, encode, iso, lognormal, text_block


class Claude(Journal):
    agent = "claude"
    models = ("claude-opus-5-6", "claude-opus-5-5", "claude-opus-5", "claude-sonnet-5-5")
    version = "2.1.358"
    delegates = True
    leaf: str | None = None
    use_id: str  # Of the call that started this subagent.

    def new_id(self) -> str:
        return "a" + self.hex(16) if self.parent else self.uuid4()

    def path(self) -> str:
        folder = ".claude/projects/" + re.sub("[^A-Za-z0-9]", "-", self.plan.cwd)
        if self.parent:
            return f"{folder}/{self.parent.id}/subagents/agent-{self.id}.jsonl"
        return f"{folder}/{self.id}.jsonl"

    def save(self, root: Path) -> list[Json]:
        rows = super().save(root)
        if self.parent:
            meta = {"agentType": "general-purpose", "description": self.description,
                    "toolUseId": self.use_id, "spawnDepth": 1, "finished": True}
            (root / self.path()).with_suffix(".meta.json").write_bytes(encode(meta).encode())
        return rows

    def note(self, kind: str, **fields: object) -> None:
        if not self.parent:
            self.emit({"type": kind, **fields, "sessionId": self.id})

    def chain(self, head: Json, **tail: object) -> None:
        previous, self.leaf = self.leaf, self.uuid4()
        self.emit({
            "parentUuid": previous, "isSidechain": bool(self.parent),
            **({"agentId": self.id} if self.parent else {}), **head,
            "uuid": self.leaf, "timestamp": iso(self.clock), **tail,
            "userType": "external", "entrypoint": "cli", "cwd": self.plan.cwd,
            "sessionId": (self.parent or self).id, "version": self.version, "gitBranch": "main",
        })

    def user(self, content: str | list[Json], **tail: object) -> None:
        message = {"role": "user", "content": content}
        self.chain({"promptId": self.prompt_id, "type": "user", "message": message}, **tail)

    def attach(self, **attachment: object) -> None:
        self.chain({"attachment": attachment, "type": "attachment"})

    def assistant(self, blocks: list[Json], usage: Usage, stop_reason: str) -> None:
        if self.rng.random() < 0.4:
            blocks = [{"type": "thinking", "thinking": "", "signature": self.opaque(600)}, *blocks]
        message_id, request_id = "msg_" + self.hex(24), "req_" + self.hex(24)
        for index, block in enumerate(blocks):
            message = {
                "id": message_id, "type": "message", "role": "assistant", "model": self.model,
                "content": [block], "stop_reason": stop_reason, "stop_sequence": None,
                "usage": self.wire_usage(usage),
            }
            self.chain({"message": message, "apiBlockIndex": index, "requestId": request_id,
                        "type": "assistant"})

    def wire_usage(self, usage: Usage) -> Json:
        hour = 0 if self.parent else usage.cache_write
        return {
            "input_tokens": usage.input, "cache_creation_input_tokens": usage.cache_write,
            "cache_read_input_tokens": usage.cache_read, "output_tokens": usage.output,
            "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
            "service_tier": "standard",
            "cache_creation": {"ephemeral_1h_input_tokens": hour,
                               "ephemeral_5m_input_tokens": usage.cache_write - hour},
            "inference_geo": "", "iterations": [], "speed": "standard",
        }

    def begin(self) -> None:
        self.description = self.prose(3)[:60]

    def prompt(self, text: str) -> None:
        self.prompt_id, self.last_prompt = self.uuid4(), text
        if self.prompts and self.rng.random() < 0.1:
            self.user(f"<system-reminder>\n{self.prose(40)}\n</system-reminder>", isMeta=True)
        self.user(text, permissionMode="default")
        if not self.parent and not self.prompts:
            self.attach(type="skill_listing", content=self.language.instructions[:6500])
            self.attach(type="prompt_snapshot", systemPrompt=[self.language.instructions[-7000:]])
            shape = {"tools": [{"name": "Bash", "description": self.language.tool_manual}]}
            self.note("api-request-shape", shapeHash=self.hex(64), shape=shape)
        message = {"role": "user", "content": [text_block(text)]}
        self.note("api-request-blob", hash=self.hex(64), message=message)

    def use_tool(self, remark: str | None, usage: Usage, name: str, **arguments: object) -> str:
        use_id = "toolu_" + self.hex(24)
        use = {"type": "tool_use", "id": use_id, "name": name, "input": arguments}
        self.assistant([text_block(remark), use] if remark else [use], usage, "tool_use")
        return use_id

    def tool_result(self, use_id: str, content: str | list[Json], detail: Json) -> None:
        self.wait(0.5)
        block = {"tool_use_id": use_id, "type": "tool_result", "content": content}
        self.user([block], toolUseResult=detail, sourceToolAssistantUUID=self.leaf)

    def step(self, remark: str | None, usage: Usage, call: Call) -> None:
        use_id = self.use_tool(remark, usage, "Bash", command=call.command)
        detail = {"stdout": call.output, "stderr": "", "interrupted": False, "isImage": False}
        self.tool_result(use_id, call.output, detail)
        if call.image:
            use_id = self.use_tool(None, self.bill(), "Read", file_path=self.plan.cwd + "/shot.png")
            source = {"type": "base64", "data": call.image, "media_type": "image/png"}
            detail = {"type": "image", "file": {"base64": call.image, "type": "image/png"}}
            self.tool_result(use_id, [{"type": "image", "source": source}], detail)
        has_room = self.plan.size - self.size > 150_000
        if self.delegates and not self.parent and has_room and self.rng.random() < 0.02:
            self.delegate()

    def delegate(self) -> None:
        size = min(lognormal(self.rng, 150_000, 0.8), self.plan.size - self.size)
        plan = self.plan._replace(seed=self.hex(16), size=size)
        child = Claude(plan, self.language, parent=self)
        usage = self.bill()
        child.started = child.clock = self.clock
        child.play()
        self.children.append(child)
        self.size += child.size
        child.use_id = self.use_tool(
            None, usage, "Agent", description=child.description, prompt=child.last_prompt
        )
        self.clock = child.clock
        if MARKER in child.answer:
            self.markers.append("tool_result")
        content = [text_block(child.answer)]
        detail = {"status": "completed", "agentId": child.id, "content": content,
                  "usage": child.wire_usage(child.total)}
        self.tool_result(child.use_id, content, detail)

    def reply(self, text: str, usage: Usage) -> None:
        self.assistant([text_block(text)], usage, "end_turn")
        self.note("last-prompt", lastPrompt=self.last_prompt[:200], leafUuid=self.leaf)
