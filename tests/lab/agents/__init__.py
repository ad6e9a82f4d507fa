"""Drivers for the real agents' terminal programs."""

from lab.agents.agent import Agent, AskingAgent
from lab.agents.claude import Claude
from lab.agents.codex import Codex, EmbeddedCodex
from lab.agents.omp import Omp
from lab.agents.opencode import OpenCode
from lab.agents.pi import Pi
from lab.agents.stand_ins import Cursor, Lunos

__all__ = [
    "Agent", "AskingAgent", "Claude", "Codex", "Cursor", "EmbeddedCodex", "Lunos", "Omp",
    "OpenCode", "Pi",
]
