#!/usr/bin/python3
"""Rewrites the generated parts of the manual and the README from a build.

A generated part starts at a comment "generated: PROGRAM ARGUMENT..." and runs to a comment "end".
"""

import os
import re
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("MONITOR_BIN", CHECKOUT / "build/bin"))
PART = re.compile(
    r'^((?:\.\\"|<!--) generated: ([\w -]*\w)(?: -->)?\n).*?^((?:\.\\"|<!--) end\b)', re.M | re.S
)


def output_of(program: str, *arguments: str) -> str:
    path = BIN.parent / "tests/reference" if program == "reference" else BIN / program
    return subprocess.check_output([path, *arguments], env={"LANG": "C"}, encoding="utf-8")


def current_contents() -> dict[Path, str]:
    """What each file should hold."""
    contents = {}
    for page in [CHECKOUT / "README.md", *sorted((CHECKOUT / "man").iterdir())]:
        contents[page] = PART.sub(
            lambda part: part[1] + output_of(*part[2].split()) + part[3], page.read_text("utf-8")
        )
    return contents


if __name__ == "__main__":
    for file, content in current_contents().items():
        file.write_text(content, "utf-8")
