"""A scratch home with an empty environment, for tests of files alone."""

import os
import shutil
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from lab.process import Argument, Command, Process, Result
from lab.waiting import TIMEOUT, until

CHECKOUT = Path(__file__).resolve().parents[2]
CAPTURES = CHECKOUT / "tests/captures"
BIN = Path(os.environ.get("MONITOR_BIN", CHECKOUT / "build/bin")).resolve()

REPORT = "sanitizer-report"

# Changes to the environment; None removes a variable.
Changes = Mapping[str, str | None]


def settings_for(home: Path, options: str = "") -> dict[str, str]:
    # In files, a sanitizer's reports are found even if nobody reads the program's stderr.
    reports = {f"{name}SAN_OPTIONS": f"log_path={home}/{REPORT}" for name in ("A", "UB", "T")}
    reports["ASAN_OPTIONS"] += options
    reports["TSAN_OPTIONS"] += ":atexit_sleep_ms=0"
    # Beside other tests, a sound agent can take longer to answer than a listing would wait.
    return reports | {"AGENT_MONITOR_PATIENCE": "2s"}


class Home:
    """Runs commands with `home` as their home, our programs on PATH and nothing of the user's."""

    until = staticmethod(until)

    def __init__(self, home: Path) -> None:
        self.home = home
        for name in ("run", "tmp"):
            (home / name).mkdir(mode=0o700, exist_ok=True)
        self.env = {
            "HOME": str(home),
            "XDG_RUNTIME_DIR": str(home / "run"),
            "TMPDIR": str(home / "tmp"),
            "PATH": f"{BIN}:/usr/bin:/bin",
            "TERM": "xterm-256color",
            "LANG": "C.UTF-8",
        } | settings_for(home)
        self._processes: list[Process] = []

    def write(self, name: Argument, content: str | bytes) -> Path:
        """Writes a file under the home, making its folders."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_as_bytes(content))
        return path

    def add_captures(self, *agents: str) -> None:
        """Copies in the captured homes with these names, such as "claude-code" and "codex"."""
        for agent in agents:
            if (dump := CAPTURES / agent / f"{agent}.sql").exists():
                path = self.write(f".local/share/{agent}/{agent}.db", "")
                with closing(sqlite3.connect(path)) as database:
                    database.executescript(dump.read_text())
            else:
                shutil.copytree(CAPTURES / agent / "home", self.home, dirs_exist_ok=True)

    def run(
        self,
        *argv: Argument,
        stdin: str | bytes | None = None,
        env: Changes | None = None,
        cwd: Argument = ".",
        tty: bool = False,
        columns: int = 100,
        timeout: float = TIMEOUT,
    ) -> Result:
        """Runs a command to its end. Without stdin it reads an empty pipe, or else its terminal."""
        command = Command(argv, self._environment(env), Path(cwd), columns if tty else None)
        process = self._start(replace(command, reads_terminal=tty and stdin is None))
        return process.wait(timeout, None if stdin is None else _as_bytes(stdin))

    def sh(
        self,
        script: str,
        stdin: str | bytes | None = None,
        env: Changes | None = None,
        timeout: float = TIMEOUT,
    ) -> Result:
        """Runs a bash script, in which a pipeline fails if any of its commands does."""
        bash = ("bash", "-o", "pipefail", "-c")
        return self.run(*bash, script, stdin=stdin, env=env, timeout=timeout)

    def spawn(
        self,
        *argv: Argument,
        env: Changes | None = None,
        cwd: Argument = ".",
        tty: bool = False,
        columns: int = 100,
    ) -> Process:
        """Starts a command that runs beside the test, with its stdin an open pipe."""
        command = Command(argv, self._environment(env), Path(cwd), columns if tty else None)
        return self._start(command)

    def sanitizer_reports(self) -> str:
        texts = (path.read_text() for path in self.home.glob(f"{REPORT}.*"))
        # A program that a test kills during the search for leaks leaves a remark, but no finding.
        return "".join(text for text in texts if "SUMMARY" in text or "runtime error" in text)

    def close(self) -> None:
        for process in self._processes:
            process.close()

    def _environment(self, changes: Changes | None) -> dict[str, str]:
        merged: Changes = {**self.env, **(changes or {})}
        return {name: value for name, value in merged.items() if value is not None}

    def _start(self, command: Command) -> Process:
        process = self._launch(command)
        self._processes = [*(other for other in self._processes if other.running), process]
        return process

    def _launch(self, command: Command) -> Process:
        return Process(replace(command, cwd=self.home / command.cwd))


def _as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content
