"""Claude Code."""

from lab.agents.agent import AskingAgent, described, tool_marker
from lab.process import Record
from lab.sandboxed import MODEL_URL, PROJECT


class Claude(AskingAgent):
    name = "claude"
    command = ("claude",)
    ready_text = "for shortcuts"
    approval_text = "Do you want to proceed?"
    question_text = "Type something else"

    def environment(self) -> dict[str, str]:
        return {
            "ANTHROPIC_BASE_URL": MODEL_URL,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
        }

    def files(self) -> dict[str, str | Record]:
        first_run_answers = {
            "hasCompletedOnboarding": True,
            "hasSeenAutoDefaultNudge": True,
            "customApiKeyResponses": {"approved": ["dummy"], "rejected": []},
            "projects": {str(PROJECT): {"hasTrustDialogAccepted": True}},
        }
        return {
            ".claude.json": first_run_answers,
            ".claude/settings.json": {"permissions": {"defaultMode": "default"}},
        }

    def question_marker(self, question: str, options: tuple[str, ...]) -> str:
        asked = {"question": question, "header": "Choice", "options": described(options)}
        return tool_marker("AskUserQuestion", {"questions": [{**asked, "multiSelect": False}]})
