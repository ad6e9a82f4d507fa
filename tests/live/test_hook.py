"""A hook in trouble leaves the decision to the agent, which takes status 2 for a denial."""

import json

from lab.stand_in import StandIn

STATE = ".local/state/agent-monitor"


def test_it_ends_with_0_and_says_nothing(lab):
    agent = StandIn(lab)
    agent.begin_turn()
    request = json.dumps({"session_id": agent.id, "tool_name": "Bash", "tool_input": {}})

    def run_hook(stdin, *arguments):
        lab.write("request", stdin)
        agent.shell.write(f'echo "[$(monitor-hook {" ".join(arguments)} < request)] $?"\n')
        return agent.shell.next_line()

    for stdin in "", "{", "[]", b"\xff\0", '{"session_id":7}', request.replace(agent.id, "../other"):
        assert [run_hook(stdin, name) for name in ("claude", "codex")] == ["[] 0"] * 2, stdin
    for arguments in [], ["--help"], ["nonesuch"], ["claude", "more"]:
        assert run_hook(request, *arguments) == "[] 0", arguments

    lab.sh(f"rm -rf {STATE}").check()
    lab.write(STATE, "not a folder")
    assert run_hook(request, "claude") == "[] 0"
