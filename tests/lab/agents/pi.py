"""pi, which has neither approvals nor questions."""

from lab.agents.agent import Agent
from lab.process import Record
from lab.sandboxed import MODEL_URL

MODELS: list[Record] = [
    {"id": "mock-1", "cost": {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3.75}},
    {"id": "mock-2", "cost": {"input": 1, "output": 5, "cacheRead": 0.1, "cacheWrite": 1.25}},
]
PROVIDER = {"baseUrl": MODEL_URL, "api": "anthropic-messages", "apiKey": "dummy", "models": MODELS}


class Pi(Agent):
    name = "pi"
    command = ("pi",)
    ready_text = "mock-1"

    def environment(self) -> dict[str, str]:
        return {"PI_OFFLINE": "1"}

    def files(self) -> dict[str, str | Record]:
        return {
            ".pi/agent/models.json": {"providers": {"mock": PROVIDER}},
            ".pi/agent/settings.json": {"defaultProvider": "mock", "defaultModel": "mock-1"},
        }
