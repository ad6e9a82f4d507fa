"""What every driver does: configure its agent, start it in a terminal and use it by keys."""

import contextlib
import json
import time
from abc import ABC, abstractmethod
from typing import TypeVar

from lab.home import Changes
from lab.process import Argument, Record
from lab.sandboxed import PROJECT, Lab
from lab.terminal import Terminal
from lab.waiting import until

Self = TypeVar("Self", bound="Agent")

# Agents ignore keys for a moment after a dialog opens, in case they were meant as text.
DIALOG_GUARD = 0.6
# How long an agent gets to act on a key before we take the key for lost.
KEY_PATIENCE = 3.0


class Agent(ABC):
    """Making one configures the lab's home, which a test may adjust before calling start()."""

    name: str  # As in our records' `agent` field.
    command: tuple[str, ...]
    ready_text: str
    terminal: Terminal
    # What the shared scenarios must leave out: "approvals", "questions", "now" or "inject".
    lacks: frozenset[str] = frozenset({"approvals", "questions"})
    # Makes the model call a tool that needs no approval.
    harmless_marker = "[[run echo harmless]]"

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        lab.env.update(self.environment())
        for name, content in self.files().items():
            # A second agent must not undo what the first one, or monitor-setup, has written.
            if not (lab.home / name).exists():
                lab.write(name, content if isinstance(content, str) else json.dumps(content))

    def environment(self) -> dict[str, str]:
        return {}

    @abstractmethod
    def files(self) -> dict[str, str | Record]:
        """The configuration, by path under the home."""

    def set_up(self: Self) -> Self:
        """Installs our hook or bridge."""
        self.lab.run("monitor-setup", self.name).check()
        return self

    def start(
        self: Self,
        *arguments: Argument,
        env: Changes | None = None,
        cwd: Argument = PROJECT,
        hide_tmux: bool = False,
    ) -> Self:
        argv = (*self.command, *arguments)
        self.terminal = self.lab.terminal(*argv, env=env, cwd=cwd, hide_tmux=hide_tmux)
        self.terminal.wait_for(self.ready_text)
        return self

    @property
    def pid(self) -> int:
        """The terminal program's process id inside the sandbox."""
        return self.terminal.pid

    def prompt(self, text: str) -> None:
        """Types one line and submits it, without waiting for the reply."""
        # An Enter that arrives with the text is taken for part of a paste, so await the echo.
        ending = _unwrapped(text)[-20:]
        before = self.terminal.screen()
        self.terminal.type(text)
        until(lambda: ending in _new_text(before, self.terminal.screen()), what="the echo")
        self.terminal.press("Enter")

    def say(self, text: str) -> None:
        """Plays a whole turn with a short, plain prompt that this terminal has not seen yet."""
        self.prompt(text)
        self.terminal.wait_for(f"Echo: {text}")


class AskingAgent(Agent):
    """An agent with dialogs for approvals and questions."""

    lacks: frozenset[str] = frozenset()
    approval_text: str
    question_text: str

    def command_marker(self, command: str) -> str:
        """Makes the model run a command. Use one that writes: agents let harmless ones pass."""
        return f"[[run {command}]]"

    @abstractmethod
    def question_marker(self, question: str, options: tuple[str, ...]) -> str:
        """Makes the model ask a question."""

    def request_approval(self, command: str) -> None:
        """Returns once the dialog shows."""
        self.prompt(self.command_marker(command))
        self.terminal.wait_for(self.approval_text)

    def request_answer(
        self, question: str = "Which colour?", options: tuple[str, ...] = ("red", "blue")
    ) -> None:
        """Returns once the dialog shows."""
        self.prompt(self.question_marker(question, options))
        self.terminal.wait_for(self.question_text)

    def shows_dialog(self) -> bool:
        screen = self.terminal.screen()
        return self.approval_text in screen or self.question_text in screen

    def approve(self) -> None:
        self._close_dialog(self.approval_text, "Enter")

    def deny(self) -> None:
        self._close_dialog(self.approval_text, "Escape")

    def answer(self) -> None:
        """Chooses the first option."""
        self._close_dialog(self.question_text, "Enter")

    def _close_dialog(self, text: str, *keys: str) -> None:
        def press() -> bool:
            self.terminal.press(*keys)
            with contextlib.suppress(TimeoutError):
                self.terminal.wait_until_gone(text, KEY_PATIENCE)
            return text not in self.terminal.screen()

        self.terminal.wait_for(text)
        time.sleep(DIALOG_GUARD)
        until(press, what="the dialog to close")


def tool_marker(tool: str, arguments: Record) -> str:
    """Makes the model call any tool."""
    return f"[[tool {tool} {json.dumps(arguments)}]]"


def described(options: tuple[str, ...]) -> list[Record]:
    return [{"label": option, "description": f"Choose {option}"} for option in options]


def _new_text(before: str, after: str) -> str:
    old, new = ([_unwrapped(line) for line in screen.split("\n")] for screen in (before, after))
    return "".join(line for line in new if new.count(line) > old.count(line))


def _unwrapped(text: str) -> str:
    """Only the letters and digits, which wrapping and the borders of an input box leave alone."""
    return "".join(filter(str.isalnum, text))
