"""Lunos and Cursor, which cannot be installed, as programs that only our host runs."""

from lab.agents.omp import Omp
from lab.agents.opencode import OpenCode
from lab.sandboxed import HOME, SOURCE, Lab


def install(lab: Lab, program: str, command: str) -> None:
    """Puts a program on PATH that runs the command with its arguments."""
    lab.write(f"stand-ins/{program}", f'#!/bin/sh\nexec {command} "$@"\n')
    (lab.home / "stand-ins" / program).chmod(0o755)
    lab.env["PATH"] = f"{HOME}/stand-ins:{lab.env['PATH']}"


class Lunos(OpenCode):
    name = "lunos"

    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        install(lab, "lunos", f"python3 -B {SOURCE}/tests/lab/lunos.py")


class Cursor(Omp):
    """`omp acp` speaks the same protocol. It gets a home of its own, which we do not read."""

    name = "cursor"
    lacks = frozenset({"questions", "inject"})

    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        lab.sh("mkdir cursor-home && mv .omp cursor-home").check()
        install(lab, "cursor-agent", f"env HOME={HOME}/cursor-home omp")
