"""A session that runs under our host."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from uuid import uuid4

from lab.agents import Agent
from lab.process import Record, Result
from lab.sandboxed import PROJECT
from lab.session import Session
from lab.waiting import until

# What a sandbox with no agent in it runs: its shell, the scripted model, and ps itself.
OWN_PROGRAMS = ("bash", "cat", "ps")


def start(agent: Agent, text: str, *options: str) -> Result:
    argv = ("monitor-start", "--agent", agent.name, "-C", str(PROJECT), *options)
    return agent.lab.run(*argv, stdin=text)


class Hosted(Session):
    @classmethod
    def start(cls, agent: Agent, text: str, *options: str) -> "Hosted":
        [record] = start(agent, text, *options).check().records
        return cls(agent, record)

    @classmethod
    def at_rest(cls, agent: Agent, *options: str, text: str = "hello") -> "Hosted":
        """Starts one, and returns once its first turn has ended."""
        session = cls.start(agent, text, *options)
        agent.lab.run("monitor-wait", session.id).check()
        return session

    def rest(self, outcome: str = "completed") -> Record:
        state = "failed" if outcome == "error" else "idle"
        return self.wait_for(state=state, outcome=outcome, queued=0, asks=[])

    def turn(self, text: str, *options: str) -> Record:
        """Sends a prompt, and returns the result of its turn."""
        return self.send(text, "--wait", *options).check().records[-1]

    def last_model(self) -> str:
        """Of the latest request that was part of a conversation."""
        requests = [logged["request"] for logged in self.lab.requests()]
        return str([request for request in requests if request.get("tools")][-1]["model"])

    def agent_pid(self) -> int:
        return int(self.lab.run("pgrep", "-P", str(self.record()["pid"])).check().stdout)

    def end_host(self, signal: str = "TERM") -> None:
        self.lab.kill(self.record()["pid"], signal)
        self.wait_for(pid=None)

    def audit(self) -> list[Record]:
        log = self.lab.home / ".local/state/agent-monitor/audit.jsonl"
        return [json.loads(line) for line in log.read_text().splitlines()]

    @contextmanager
    def busy(self, then: str = "") -> Iterator[None]:
        gate = f"gate-{uuid4().hex}"
        self.send(f"[[gate {gate}]]{then}").check()
        self.lab.wait_until_heard(gate)
        yield
        self.lab.write(gate, "")

    def wait_until_nothing_runs(self) -> None:
        left: list[str] = []

        def is_empty() -> bool:
            lines = self.lab.run("ps", "-eo", "comm=,args=").check().lines
            left[:] = [
                line for line in lines if line.split()[0] not in OWN_PROGRAMS and "mock_model" not in line
            ]
            return not left

        try:
            until(is_empty, what="every process to end")
        except TimeoutError as error:
            error.add_note(f"left: {left}")
            raise
