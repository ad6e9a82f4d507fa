"""Oh My Pi."""

import contextlib

from lab.agents import pi
from lab.agents.agent import KEY_PATIENCE, AskingAgent, tool_marker
from lab.process import Record
from lab.waiting import until

MODELS = [{**model, "contextWindow": 200_000, "maxTokens": 8192} for model in pi.MODELS]
# Without "auth", omp puts "_" before the names of its tools.
PROVIDER = {**pi.PROVIDER, "auth": "apiKey", "models": MODELS}
EDITOR_EDGE = "╰─"


class Omp(AskingAgent):
    name = "omp"
    command = ("omp",)
    ready_text = "mock-1 >"  # Its splash screen names the model too.
    approval_text = "Allow tool:"
    question_text = "type your own"
    harmless_marker = tool_marker("read", {"path": "."})
    _started_terminal = None

    def environment(self) -> dict[str, str]:
        # In a test's few seconds, compiling and collecting in parallel cost a third of omp's time.
        return {
            "BUN_JSC_useBaselineJIT": "0",
            "BUN_JSC_useDFGJIT": "0",
            "BUN_JSC_useConcurrentGC": "0",
            "BUN_JSC_numberOfGCMarkers": "1",
            "BUN_JSC_smallHeapGrowthFactor": "6",
            "BUN_JSC_mediumHeapGrowthFactor": "4",
        }

    def files(self) -> dict[str, str | Record]:
        # These are written as JSON, which is also YAML.
        return {
            ".omp/agent/models.yml": {"providers": {"mock": PROVIDER}},
            ".omp/agent/config.yml": {
                "modelRoles": {"default": "mock/mock-1"},
                "startup": {"setupWizard": False, "checkUpdate": False, "quiet": True},
                "composer": {"predictions": False},  # Its request would follow each turn's last.
                "tools": {"approval": {"bash": "prompt"}},
            },
        }

    def prompt(self, text: str) -> None:
        """omp shows its editor, and ignores Enter, before it has finished starting."""

        def has_left_editor() -> bool:
            screen = self.terminal.screen()  # Blank while omp redraws it.
            return EDITOR_EDGE in screen and f"{EDITOR_EDGE} {text[:40]}" not in screen

        def is_submitted() -> bool:
            with contextlib.suppress(TimeoutError):
                return until(has_left_editor, KEY_PATIENCE)
            self.terminal.press("Enter")
            return False

        super().prompt(text)
        # Once omp has started, a second Enter could only answer a dialog.
        if self._started_terminal is not self.terminal:
            until(is_submitted, what="the prompt to leave the editor")
            self._started_terminal = self.terminal

    def question_marker(self, question: str, options: tuple[str, ...]) -> str:
        labels = [{"label": option} for option in options]
        asked = {"id": "choice", "question": question, "options": labels}
        return tool_marker("ask", {"questions": [asked]})
