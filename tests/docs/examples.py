"""The examples of the README and the manual, as a reader would copy them."""

import re

from lab.home import CHECKOUT

RECIPES_PAGE = "agent-monitor-recipes.7"

# These install, build, test or measure the project.
MAINTENANCE = re.compile(r"tools/|tests/|cmake |cpack |sudo |git clone ")


def blocks_of(page: str) -> list[tuple[str, str]]:
    """Each example of a page of the manual, after the title of its section."""
    source = (CHECKOUT / "man" / page).read_text()
    plain = source.replace("\\-", "-").replace("\\(aq", "'").replace("\\e", "\\")
    blocks, title = [], ""
    for heading, block in re.findall(r"^\.S[SH] ([^\n]*)|^\.EX\n(.*?)^\.EE", plain, re.M | re.S):
        title = heading or title
        if block:
            blocks.append((title, block))
    return blocks


def recipes() -> dict[str, str]:
    """By title."""
    return dict(blocks_of(RECIPES_PAGE))


def settings_in(page: str) -> list[str]:
    """The examples that are TOML."""
    return [block for _, block in blocks_of(page) if " = " in block]


def commands() -> set[str]:
    """Every other example, each of which is one line. Comments are left off."""
    readme = (CHECKOUT / "README.md").read_text()
    blocks = re.findall(r"^```sh\n(.*?)^```", readme, re.M | re.S)
    blocks += re.findall(r"^\$ (.*)", readme, re.M)
    for page in (CHECKOUT / "man").glob("*.[17]"):
        if page.name != RECIPES_PAGE:
            blocks += [block for _, block in blocks_of(page.name)]
    lines = (re.sub(r"(^| +)# .*", "", line) for block in blocks for line in block.splitlines())
    return {line for line in lines if line and not MAINTENANCE.match(line)}
