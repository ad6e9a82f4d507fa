"""A long-lived sandbox with the scripted model in it, for tests that involve live processes."""

import json
import os
from dataclasses import replace
from pathlib import Path
from unittest import SkipTest

from lab.home import BIN, CHECKOUT, Changes, Home, settings_for
from lab.model.script import news_in
from lab.process import Argument, Command, Process, Record
from lab.terminal import Terminal
from lab.waiting import until

# Paths as they are seen inside the sandbox.
HOME = Path("/home/dev")
PROJECT = HOME / "project"
SOURCE = Path("/run/lab/source")

MODEL_PORT = 8900
MODEL_URL = f"http://127.0.0.1:{MODEL_PORT}"
REQUEST_LOG = "model-requests.jsonl"
MISSING_PREREQUISITE = 77


class Lab(Home):
    """A Home whose commands all run in one sandbox. `home` is its path from the outside."""

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self.terminals: list[Terminal] = []
        self.write(REQUEST_LOG, "")
        self._sandbox = _start_sandbox(home)
        # These tests run a listing every few milliseconds, so leaks are left to those of files.
        quicker = ":detect_leaks=0:malloc_context_size=0"
        self.env = _environment_of(self._sandbox.pid) | settings_for(HOME, quicker)
        self.run("git", "init", "--quiet", "--initial-branch=main", PROJECT).check()

    def requests(self) -> list[Record]:
        """What the model has been sent so far, as {"path": …, "request": …}."""
        *whole_lines, _ = (self.home / REQUEST_LOG).read_bytes().split(b"\n")
        return [json.loads(line) for line in whole_lines]

    def heard(self, text: str = "") -> list[str]:
        """What was new in each of the conversations' requests, if that contains the text."""
        news = (news_in(logged["request"]) for logged in self.requests())
        return [new for new in news if new and text in new]

    def wait_until_heard(self, text: str) -> str:
        return until(lambda: self.heard(text), what=f"the model to get {text!r}")[0]

    def has_file(self, name: str) -> bool:
        """Whether the project folder has it."""
        return (self.home / PROJECT.name / name).exists()

    def wait_for_file(self, name: str) -> None:
        until(lambda: self.has_file(name), what=f"the file {name!r}")

    def terminal(
        self,
        *argv: Argument,
        env: Changes | None = None,
        cwd: Argument = ".",
        columns: int = 120,
        hide_tmux: bool = False,
    ) -> Terminal:
        """Runs a command in a tmux pane; with hide_tmux, it seems to be in a plain terminal."""
        terminal = Terminal(self, f"terminal-{len(self.terminals) + 1}", hide_tmux)
        terminal.open(argv, env or {}, HOME / cwd, columns)
        self.terminals.append(terminal)
        return terminal

    def kill(self, pid: int, signal: str = "KILL") -> None:
        """Signals a process by its id inside the sandbox, which is the id that our tools print."""
        self.sh(f"kill -s {signal} {pid}").check()

    def setup_faults(self, agent: str) -> list[Record]:
        """What `monitor-setup --check` finds wrong."""
        findings = self.run("monitor-setup", "--check", agent).records
        assert findings
        return [finding for finding in findings if not finding["ok"]]

    def wait_until_ended(self, program: str) -> None:
        """Waits until no process has that name."""
        until(lambda: self.run("pgrep", "-x", program).status == 1, what=f"{program} to end")

    def close(self) -> None:
        self._sandbox.wait()
        super().close()

    def as_its_user(self) -> list[str]:
        """What goes before a command for it to have the sandbox's privileges."""
        target = f"--target={self._sandbox.pid}"
        return ["/usr/bin/nsenter", target, "--user", "--preserve-credentials"]

    def _launch(self, command: Command) -> Process:
        enter = [
            *self.as_its_user(),
            *("--mount", "--net", f"--pid=/proc/{self._sandbox.pid}/ns/pid_for_children"),
            *("/usr/bin/env", f"--chdir={HOME / command.cwd}"),
        ]
        return EnteredProcess(replace(command, argv=[*enter, *command.argv], cwd=self.home))


class EnteredProcess(Process):
    """A command run by nsenter, which stays outside as its parent and passes on no signals."""

    @property
    def pid(self) -> int:
        nsenter = super().pid
        children = Path(f"/proc/{nsenter}/task/{nsenter}/children")
        return int(until(children.read_text, what="the command to start"))


def _start_sandbox(home: Path) -> Process:
    # The sandbox lasts until its stdin closes, so even a killed test run leaves nothing behind.
    model = f"PYTHONPATH={SOURCE}/tests python3 -m lab.mock_model {MODEL_PORT} {REQUEST_LOG}"
    argv: list[Argument] = [CHECKOUT / "tests/lab/sandbox", home, "bash", "-c", f"{model} & cat"]
    sandbox = Process(Command(argv, {**os.environ, "MONITOR_BIN": str(BIN)}, Path.cwd()))
    try:
        sandbox.next_line()  # The model prints its port once it listens.
    except EOFError:
        failure = sandbox.wait()
        if failure.status == MISSING_PREREQUISITE:
            raise SkipTest(failure.stderr.strip()) from None
        raise
    return sandbox


def _environment_of(pid: int) -> dict[str, str]:
    variables = Path(f"/proc/{pid}/environ").read_text().rstrip("\0").split("\0")
    return {name: value for name, _, value in (variable.partition("=") for variable in variables)}
