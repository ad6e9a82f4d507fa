"""A stand-in for what `cursor-agent acp` has beyond ACP, as Cursor's documentation gives it.

Each turn asks a question, proposes a plan, and replies with the two outcomes as JSON.
"""

import json
import os
import sys
from typing import Any

Json = dict[str, Any]

OPTIONS = [{"id": label[0], "label": label} for label in ("Red", "Green", "Blue")]
QUESTION = {"id": "q", "prompt": "Which colours?", "options": OPTIONS, "allowMultiple": True}


def write(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def serve_until_response() -> Json:
    for line in sys.stdin:
        message: Json = json.loads(line)
        if "method" not in message:
            return message
        write(id=message["id"], **response_to(message["method"]))
    sys.exit()


def ask(method: str, **params: Any) -> object:
    write(id=method, method=method, params={"toolCallId": "call", **params})
    return serve_until_response()["result"]["outcome"]


def play_turn() -> None:
    outcomes = [
        ask("cursor/ask_question", questions=[QUESTION]),
        ask("cursor/create_plan", plan="Paint it", todos=[]),
    ]
    content = {"type": "text", "text": json.dumps(outcomes)}
    update = {"sessionUpdate": "agent_message_chunk", "content": content}
    write(method="session/update", params={"sessionId": "session-one", "update": update})


def response_to(method: str) -> Json:
    if method == "initialize":
        return {"result": {"protocolVersion": 1}}
    if "CURSOR_API_KEY" not in os.environ:
        return {"error": {"code": -32000, "message": "Authentication required"}}
    if method == "session/new":
        return {"result": {"sessionId": "session-one"}}
    if method == "session/prompt":
        play_turn()
        return {"result": {"stopReason": "end_turn"}}
    return {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    write(id="prompt", result={})  # A stray reply, before there is a session.
    serve_until_response()
