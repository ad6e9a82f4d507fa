"""What Claude Code shows of itself, played by a shell, for tests that must control the timing."""

import json
import time
import uuid
from contextlib import suppress
from pathlib import Path

from cli.journals import ClaudeJournal, line

from lab.process import Record
from lab.sandboxed import HOME, PROJECT, Lab


class StandIn:
    """Keeps a registry entry and a journal, and runs the real hook."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.journal = ClaudeJournal(lab, cwd=PROJECT, age=0)
        self.id = self.journal.id
        self.shell = lab.spawn("sh")
        self.shell.write("echo $$\n")
        self.pid = int(self.shell.next_line())
        self._start = Path(f"/proc/{self.shell.pid}/stat").read_text().split()[21]
        self._call = ""
        self.clock_error = 0.0
        self.set_status("idle")

    def set_status(self, status: str) -> float:
        """Gives the performance counter just before the change."""
        entry = {"pid": self.pid, "sessionId": self.id, "cwd": str(PROJECT), "status": status}
        entry |= {"procStart": self._start, "statusUpdatedAt": int(self._time() * 1000)}
        draft = self.lab.write(f"tmp/{self.pid}.json", json.dumps(entry))
        (self.lab.home / ".claude/sessions").mkdir(parents=True, exist_ok=True)
        start = time.perf_counter()
        draft.replace(self.lab.home / ".claude/sessions" / draft.name)
        return start

    def now(self) -> ClaudeJournal:
        """The journal, with its clock set so that the next record has the present time."""
        self.journal.clock = self._time() - 1
        return self.journal

    def begin_turn(self, prompt: str = "work") -> None:
        self.set_status("busy")
        self.now().prompt(prompt)

    def end_turn(self) -> None:
        self.now().reply()
        self.set_status("idle")

    def prepare_ask(self, tool: str, **input: object) -> None:
        """Records the call and starts the hook. The ask shows once the status is "waiting"."""
        self._call = f"call-{uuid.uuid4()}"
        block = {"type": "tool_use", "id": self._call, "name": tool, "input": input}
        self.now().answer(block, {"stop_reason": "tool_use"})
        path = HOME / self.journal.path.relative_to(self.lab.home)
        request = {"session_id": self.id, "transcript_path": str(path)}
        request_line = json.dumps(request | {"tool_name": tool, "tool_input": input})
        self.lab.write(f"tmp/{self._call}", request_line)
        # Like the agent, it takes the hook's output only once the hook has ended.
        self.shell.write(f"printf '%s\\n' \"$(monitor-hook claude < tmp/{self._call})\" &\n")

    def ask(self, tool: str, **input: object) -> None:
        self.prepare_ask(tool, **input)
        self.set_status("waiting")

    def ask_to_run(self, command: str) -> None:
        """Returns once the ask can be answered."""
        self.ask("Bash", command=command)
        self.lab.until(self.is_hook_ready)

    def decision(self) -> Record:
        """What the hook printed."""
        decision: Record = self.shell.next_record()["hookSpecificOutput"]["decision"]
        return decision

    def run_call(self, status: str = "busy") -> None:
        self.journal.append(line({"type": "call-started", "toolUseId": self._call}))
        self.now().result(self._call, "done")
        self.set_status(status)

    def obey(self) -> Record:
        """Runs the call or refuses it, as the hook decides, and gives the decision."""
        decision = self.decision()
        if decision["behavior"] == "allow":
            self.run_call()
        else:
            refusal = {"tool_use_id": self._call, "content": decision["message"], "is_error": True}
            self.now().prompt([{"type": "tool_result", **refusal}], toolDenialKind="permission-rule")
            self.set_status("busy")
        return decision

    def is_hook_ready(self) -> bool:
        """Whether the hook has found the newest call in the journal."""
        for path in (self.lab.home / ".local/state/agent-monitor/run/asks").glob("*.json"):
            with suppress(FileNotFoundError):
                if self._call in path.read_text():
                    return True
        return False

    def _time(self) -> float:
        return time.time() + self.clock_error
