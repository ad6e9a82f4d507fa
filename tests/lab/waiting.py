"""Waiting for a condition, in place of sleeping for a guessed time."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Generous, since only a failing test waits it out, while a passing one may share two cores.
TIMEOUT = 60.0
POLL_INTERVAL = 0.05
# Most polls start a process, which takes processor time from the agent that is awaited.
MAX_POLL_INTERVAL = 0.25


def until(predicate: Callable[[], T | None], timeout: float = TIMEOUT, what: str = "") -> T:
    """Polls until the predicate's value is true, and returns that value."""
    deadline = time.monotonic() + timeout
    interval = POLL_INTERVAL
    while not (value := predicate()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what or predicate}; last saw {value!r}")
        time.sleep(interval)
        interval = min(interval * 1.2, MAX_POLL_INTERVAL)
    return value
