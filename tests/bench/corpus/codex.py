"""Codex's rollouts."""

import time

from corpus.journal import Call, Journal, Json, Usage, encode, iso, text_block


class Codex(Journal):
    agent = "codex"
    models = ("gpt-6.2-sol", "gpt-6.1-sol", "gpt-6-astra", "gpt-5.6-sol", "gpt-5.5")
    window = 258_400
    turn: str
    before_turn: Usage

    def path(self) -> str:
        stamp = time.strftime("%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S", time.gmtime(self.started))
        return f".codex/sessions/{stamp}-{self.id}.jsonl"

    def record(self, kind: str, **payload: object) -> None:
        self.emit({"timestamp": iso(self.clock), "ordinal": len(self.records), "type": kind,
                   "payload": payload})

    def item(self, **item: object) -> None:
        now = int(self.clock * 1000)
        self.record("event_msg", type="item_completed", thread_id=self.id, turn_id=self.turn,
                    item=item, started_at_ms=now, completed_at_ms=now)

    def message(self, role: str, text: str, origin: str) -> None:
        block = text_block(text, "output_text" if role == "assistant" else "input_text")
        metadata = {"turn_id": self.turn, "content_item_kinds": [origin]}
        self.record("response_item", type="message", id="msg_" + self.uuid7(),
                    role=role, content=[block],
                    internal_chat_message_metadata_passthrough=metadata)

    def say(self, text: str) -> None:
        self.item(type="AgentMessage", id="msg_" + self.hex(24), content=[text_block(text, "Text")])
        self.message("assistant", text, "unknown")

    @staticmethod
    def wire_usage(usage: Usage) -> Json:
        read = usage.input + usage.cache_read
        return {
            "input_tokens": read, "cached_input_tokens": usage.cache_read,
            "cache_write_input_tokens": 0, "output_tokens": usage.output,
            "reasoning_output_tokens": 0, "total_tokens": read + usage.output,
        }

    def count_tokens(self, usage: Usage) -> None:
        last, total = self.wire_usage(usage), self.wire_usage(self.total)
        turn = self.wire_usage(Usage(*(a - b for a, b in zip(self.total, self.before_turn))))
        self.record("token_usage_record", thread_id=self.id, turn_id=self.turn, session_id=self.id,
                    response_id="resp_" + self.hex(24), model=self.model, usage=last,
                    turn_token_usage=turn, thread_token_usage=total)
        info = {"total_token_usage": total, "last_token_usage": last,
                "model_context_window": self.window}
        limits = {"limit_id": "codex", "primary": None, "secondary": None, "plan_type": None}
        for _ in range(1 + (self.rng.random() < 0.1)):
            self.wait(0.05)
            self.record("event_msg", type="token_count", info=info, rate_limits=limits)

    def begin(self) -> None:
        self.record("session_meta", session_id=self.id, id=self.id, timestamp=iso(self.clock),
                    cwd=self.plan.cwd, originator="codex-tui", cli_version="0.177.4", source="cli",
                    thread_source="user", model_provider="openai",
                    base_instructions={"text": self.language.instructions},
                    history_mode="paginated", git={"branch": "main"})

    def prompt(self, text: str) -> None:
        self.turn, self.before_turn, self.turn_started = self.uuid7(), self.total, self.clock
        self.record("event_msg", type="task_started", turn_id=self.turn,
                    started_at=int(self.clock), model_context_window=self.window)
        if not self.prompts:
            self.message("developer", self.language.tool_manual[:4500], "permissions.instructions")
            context = f"<environment_context>\n  <cwd>{self.plan.cwd}</cwd>\n</environment_context>"
            self.message("user", context, "environments.environment_context")
        self.record("turn_context", turn_id=self.turn, cwd=self.plan.cwd,
                    approval_policy="on-request", model=self.model, summary="none",
                    sandbox_policy={"type": "workspace-write"})
        self.message("user", text, "user.text")
        self.item(type="UserMessage", id=self.uuid7(), content=[text_block(text)])

    def call_tool(self, name: str, **arguments: object) -> str:
        call_id = "call_" + self.hex(24)
        self.record("response_item", type="function_call", id="fc_" + self.hex(24), name=name,
                    arguments=encode(arguments), call_id=call_id)
        self.wait(0.5)
        return call_id

    def step(self, remark: str | None, usage: Usage, call: Call) -> None:
        if self.rng.random() < 0.6:
            self.record("response_item", type="reasoning", summary=[],
                        encrypted_content=self.opaque(900))
        if remark:
            self.say(remark)
        call_id = self.call_tool("exec_command", cmd=call.command)
        self.item(type="CommandExecution", id=call_id, command=["/bin/bash", "-lc", call.command],
                  cwd="file://" + self.plan.cwd, status="completed",
                  aggregated_output=call.output, exit_code=0)
        output = f"Chunk ID: {self.hex(6)}\nProcess exited with code 0\nOutput:\n{call.output}"
        self.record("response_item", type="function_call_output", call_id=call_id, output=output)
        if call.image:
            call_id = self.call_tool("view_image", path=self.plan.cwd + "/shot.png")
            image = [{"type": "input_image", "image_url": "data:image/png;base64," + call.image}]
            self.record("response_item", type="function_call_output", call_id=call_id, output=image)
        self.count_tokens(usage)

    def reply(self, text: str, usage: Usage) -> None:
        self.say(text)
        self.count_tokens(usage)
        self.record("event_msg", type="task_complete", turn_id=self.turn, last_agent_message=text,
                    started_at=int(self.turn_started), completed_at=int(self.clock))
