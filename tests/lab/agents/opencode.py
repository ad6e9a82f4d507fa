"""OpenCode."""

from lab.agents.agent import AskingAgent, described, tool_marker
from lab.process import Record
from lab.sandboxed import MODEL_URL

LIMIT = {"context": 200_000, "output": 8000}
PROVIDER = {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": f"{MODEL_URL}/v1", "apiKey": "dummy"},
    "models": {
        "mock": {"limit": LIMIT, "cost": {"input": 3, "output": 15, "cache_read": 0.3}},
        "other": {"limit": LIMIT},
    },
}


class OpenCode(AskingAgent):
    name = "opencode"
    command = ("opencode",)
    ready_text = "Ask anything"
    approval_text = "Permission required"
    question_text = "Type your own answer"
    harmless_marker = tool_marker("todowrite", {"todos": []})

    def environment(self) -> dict[str, str]:
        return {
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
        }

    def files(self) -> dict[str, str | Record]:
        return {
            ".config/opencode/opencode.json": {
                "model": "mock/mock",
                "enabled_providers": ["mock"],
                "permission": {"bash": "ask"},
                "provider": {"mock": PROVIDER},
            },
            # With any plugin present, start-up waits for npm unless these two say it has run.
            ".config/opencode/node_modules/.keep": "",
            ".config/opencode/package-lock.json": {
                "packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}
            },
        }

    def question_marker(self, question: str, options: tuple[str, ...]) -> str:
        asked = {"question": question, "header": "Choice", "options": described(options)}
        return tool_marker("question", {"questions": [asked]})
