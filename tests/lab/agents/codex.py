"""Codex, whose sessions run either on a shared daemon or inside their terminal program."""

from lab.agents.agent import AskingAgent, Self, described, tool_marker
from lab.process import Record
from lab.sandboxed import MODEL_URL, PROJECT, Lab

PLAIN_MODEL = "gpt-5"
CODE_MODE_MODEL = "gpt-6.3-astra"  # Calls its tools from JavaScript.

CONFIGURATION = f"""\
model = "{PLAIN_MODEL}"
model_provider = "mock"
approval_policy = "on-request"
sandbox_mode = "read-only"
check_for_update_on_startup = false
# Or an Enter soon after fast typing would be a new line in the prompt.
disable_paste_burst = true

[features]
daemon_updates = false
plugins = false
# Otherwise only Plan mode can ask a question and wait for the answer.
default_mode_request_user_input = true

[model_providers.mock]
name = "mock"
base_url = "{MODEL_URL}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0

[projects."{PROJECT}"]
trust_level = "trusted"
"""

# The daemon's first start copies 400 MB to this place, unless it finds a package there.
LINK_DAEMON_PACKAGE = """
mkdir -p .codex/packages/app-server-daemon &&
ln -sfn /run/lab/cache/agents/node_modules/@openai/codex-linux-*/vendor/* \
  .codex/packages/app-server-daemon/current
"""


class Codex(AskingAgent):
    """Runs on the daemon, so its session outlives the terminal program."""

    name = "codex"
    command: tuple[str, ...] = ("codex",)
    ready_text = " · ~"  # In the status line. The input box shows earlier, but ignores Enter.
    approval_text = "Would you like to run the following command?"
    question_text = "enter to submit"

    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        lab.sh(LINK_DAEMON_PACKAGE).check()

    def files(self) -> dict[str, str | Record]:
        return {".codex/config.toml": CONFIGURATION}

    def set_up(self: Self) -> Self:
        """The daemon needs no hook."""
        return self

    def command_marker(self, command: str) -> str:
        return f"[[escalate {command}]]"

    def question_marker(self, question: str, options: tuple[str, ...]) -> str:
        asked = {"id": "choice", "header": "Choice", "question": question}
        questions: list[Record] = [{**asked, "options": described(options)}]
        return tool_marker("request_user_input", {"questions": questions})


class EmbeddedCodex(Codex):
    command = ("codex", "--no-daemon")

    def start_trusting_hooks(self, *arguments: str) -> "EmbeddedCodex":
        self.terminal = self.lab.terminal(*self.command, *arguments, cwd=PROJECT)
        self._close_dialog("Trust all and continue", "Down", "Enter")
        self.terminal.wait_for(self.ready_text)
        return self
