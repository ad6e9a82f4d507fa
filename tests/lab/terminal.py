"""A program in a tmux pane, driven by keys and read from the screen."""

from collections.abc import Sequence
from pathlib import Path

from lab.home import Changes, Home
from lab.process import TERMINAL_ROWS, Argument
from lab.waiting import TIMEOUT, until

CONFIGURATION = "/run/lab/source/tests/lab/tmux.conf"
WITHOUT_TMUX: Changes = {
    "TMUX": None,
    "TMUX_PANE": None,
    "TERM_PROGRAM": None,
    "TERM_PROGRAM_VERSION": None,
    "TERM": "xterm-256color",
}


class Terminal:
    def __init__(self, lab: Home, name: str, hide_tmux: bool) -> None:
        self.name = name
        self._lab = lab
        self._disguise = WITHOUT_TMUX if hide_tmux else {}
        # A server of its own keeps a hidden pane out of `tmux list-panes -a`.
        self._server = ("-S", "/run/lab/hidden-terminals") if hide_tmux else ()

    def open(self, argv: Sequence[Argument], env: Changes, cwd: Path, columns: int) -> None:
        # A pane inherits from the tmux server, which may be older than changes to the lab's env.
        inherited = {name: value for name, value in self._lab.env.items() if name != "TERM"}
        changes: Changes = {**inherited, **self._disguise, **env}
        self._tmux(
            *("-f", CONFIGURATION, "new-session", "-d", "-s", self.name, "-c", cwd),
            *("-x", str(columns), "-y", str(TERMINAL_ROWS), "env"),
            *(f"--unset={name}" for name, value in changes.items() if value is None),
            *(f"{name}={value}" for name, value in changes.items() if value is not None),
            *argv,
        )

    @property
    def pid(self) -> int:
        """The program's process id inside the sandbox."""
        return int(self._property("pane_pid"))

    @property
    def title(self) -> str:
        return self._property("pane_title")

    @property
    def running(self) -> bool:
        return self._property("pane_dead") == "0"

    def type(self, text: str) -> None:
        # In hexadecimal, because tmux takes a final ";" for the end of its own command.
        self.press("-H", *(f"{byte:x}" for byte in text.encode()))

    def press(self, *keys: str) -> None:
        """Presses keys by their tmux names, such as "Enter", "Escape" and "C-c"."""
        self._tmux("send-keys", "-t", self._pane, *keys)

    def screen(self) -> str:
        lines = self._tmux("capture-pane", "-p", "-J", "-t", self._pane).rstrip().split("\n")
        return "\n".join(line.rstrip() for line in lines)

    def wait_for(self, text: str, timeout: float = TIMEOUT) -> None:
        until(lambda: text in self.screen(), timeout, f"{text!r} to appear on {self.name}")

    def wait_until_gone(self, text: str, timeout: float = TIMEOUT) -> None:
        until(lambda: text not in self.screen(), timeout, f"{text!r} to leave {self.name}")

    @property
    def _pane(self) -> str:
        return f"={self.name}:"

    def _property(self, name: str) -> str:
        return self._tmux("display-message", "-p", "-t", self._pane, f"#{{{name}}}").strip()

    def _tmux(self, *arguments: Argument) -> str:
        return self._lab.run("tmux", *self._server, *arguments).check().stdout
