"""A child process whose output can be read as it comes, with a timeout on every wait."""

import contextlib
import errno
import fcntl
import json
import os
import signal
import subprocess
import termios
import threading
import tty
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab.waiting import TIMEOUT

Argument = str | Path
Record = dict[str, Any]
TERMINAL_ROWS = 50


@dataclass(frozen=True)
class Command:
    argv: Sequence[Argument]
    env: Mapping[str, str]
    cwd: Path
    # If set, stdout and stderr are terminals this wide: one each, to tell their output apart.
    terminal_columns: int | None = None
    reads_terminal: bool = False


@dataclass(frozen=True)
class Result:
    """How a process ended. The status is negative if a signal ended it."""

    status: int
    stdout: str
    stderr: str

    @property
    def lines(self) -> list[str]:
        # Not splitlines(), which also splits at characters that JSON strings may hold.
        return self.stdout.removesuffix("\n").split("\n") if self.stdout else []

    @property
    def records(self) -> list[Record]:
        return [json.loads(line) for line in self.lines]

    def check(self) -> "Result":
        """Fails unless the status is 0."""
        if self.status != 0:
            raise AssertionError(f"exit status {self.status}: {self.stderr}")
        return self


class Output:
    """Drains a pipe or terminal in the background, so that its writer never blocks."""

    def __init__(self, descriptor: int) -> None:
        self._data = bytearray()
        self._next_line = 0
        self._ended = False
        self._changed = threading.Condition()
        # Closing a terminal at the end of its output would hang up on a writer that is exiting.
        weakref.finalize(self, os.close, descriptor)
        threading.Thread(target=self._drain, args=(descriptor,), daemon=True).start()

    def so_far(self) -> str:
        return self._data.decode(errors="replace")

    def next_line(self, timeout: float) -> str:
        with self._changed:
            if not self._changed.wait_for(lambda: self._ended or self._line_end() >= 0, timeout):
                raise TimeoutError(f"no line of output within {timeout:g} s")
            start, end = self._next_line, self._line_end()
            if end < 0:
                raise EOFError("the output ended")
            self._next_line = end + 1
            return self._data[start:end].decode()

    def whole(self, timeout: float) -> str:
        """Everything written, decoded strictly: invalid UTF-8 is a bug in the writer."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._ended, timeout):
                raise TimeoutError("something that the process started holds its output open")
            return self._data.decode()

    def _line_end(self) -> int:
        return self._data.find(b"\n", self._next_line)

    def _drain(self, descriptor: int) -> None:
        while not self._ended:
            chunk = _read(descriptor)
            with self._changed:
                self._data += chunk
                self._ended = not chunk
                self._changed.notify_all()


class Process:
    """A running command."""

    def __init__(self, command: Command) -> None:
        read_out, write_out = _open_stream(command.terminal_columns)
        read_err, write_err = _open_stream(command.terminal_columns)
        self._child = subprocess.Popen(
            command.argv,
            env=command.env,
            cwd=command.cwd,
            stdin=write_out if command.reads_terminal else subprocess.PIPE,
            stdout=write_out,
            stderr=write_err,
            # Keeps the command away from the terminal that the tests were started in.
            start_new_session=True,
            preexec_fn=_adopt_stdout_as_terminal if command.terminal_columns else None,
        )
        os.close(write_out)
        os.close(write_err)
        self.stdout, self.stderr = Output(read_out), Output(read_err)

    @property
    def pid(self) -> int:
        """The command's process id, as seen from the tests."""
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def next_line(self, timeout: float = TIMEOUT) -> str:
        try:
            return self.stdout.next_line(timeout)
        except (TimeoutError, EOFError) as error:
            error.add_note(f"stderr: {self.stderr.so_far()}")
            raise

    def next_record(self, timeout: float = TIMEOUT) -> Record:
        record: Record = json.loads(self.next_line(timeout))
        return record

    def write(self, text: str) -> None:
        assert self._child.stdin is not None, "stdin is not a pipe"
        self._child.stdin.write(text.encode())
        self._child.stdin.flush()

    def signal(self, number: int) -> None:
        os.kill(self.pid, number)

    def wait(self, timeout: float = TIMEOUT, stdin: bytes | None = None) -> Result:
        """Ends its input and waits. The result includes the lines that were already read."""
        try:
            self._child.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            output = self.stdout.so_far() + self.stderr.so_far()
            raise TimeoutError(f"still running after {timeout:g} s; output: {output}") from None
        stdout, stderr = self.stdout.whole(timeout), self.stderr.whole(timeout)
        return Result(self._child.returncode, stdout, stderr)

    def close(self) -> None:
        """Kills the command's process group, if it is still running."""
        if self.running:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()


def _open_stream(terminal_columns: int | None) -> tuple[int, int]:
    if terminal_columns is None:
        return os.pipe()
    reader, writer = os.openpty()
    termios.tcsetwinsize(writer, (TERMINAL_ROWS, terminal_columns))
    tty.setraw(writer)  # Or every "\n" would arrive as "\r\n".
    return reader, writer


def _adopt_stdout_as_terminal() -> None:
    fcntl.ioctl(1, termios.TIOCSCTTY, 0)


def _read(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, 1 << 16)
    except OSError as error:
        if error.errno != errno.EIO:  # How a terminal reports its end.
            raise
        return b""
