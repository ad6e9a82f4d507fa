"""Two clients of monitor-mcp: the official SDK's, and one that writes the protocol by hand."""

import json
from itertools import count
from unittest import SkipTest

from lab.home import Home
from lab.process import Argument, Process, Record
from lab.sandboxed import PROJECT, SOURCE, Lab

MODULES = "/run/lab/cache/mcp/node_modules"


class Client:
    def __init__(self, process: Process) -> None:
        self.process = process
        self._ids = count(1)

    def begin(self, tool: str, **arguments: object) -> int:
        """Makes a call without waiting for it."""
        id = next(self._ids)
        self.write(self._request(id, {"name": tool, "arguments": arguments}))
        return id

    def call(self, tool: str, **arguments: object) -> Record:
        id = self.begin(tool, **arguments)
        answer = self.process.next_record()
        assert answer["id"] == id and "error" not in answer, answer
        result = answer.get("result", answer)
        page: Record = result["structuredContent"]
        assert json.loads(result["content"][0]["text"]) == page
        assert result["isError"] == (page["status"] in (2, 3, 4, 6))
        return page

    def records(self, tool: str, **arguments: object) -> list[Record]:
        page = self.call(tool, **arguments)
        assert page["status"] == 0, page
        records: list[Record] = page["records"]
        return records

    def refusal(self, tool: str, **arguments: object) -> str:
        page = self.call(tool, **arguments)
        assert page["status"] in (2, 3), page
        return "\n".join(page["messages"])

    def write(self, message: Record) -> None:
        self.process.write(json.dumps(message) + "\n")

    def _request(self, id: int, call: Record) -> Record:
        return {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": call}


def plain_client(home: Home, *options: str, cwd: Argument = ".") -> Client:
    return Client(home.spawn("monitor-mcp", *options, cwd=cwd))


class SdkClient(Client):
    """Takes the place of a shell, which may be a stand-in's and so make it that session."""

    def __init__(self, lab: Lab, shell: Process, *options: str) -> None:
        if lab.run("test", "-d", MODULES).status != 0:
            raise SkipTest("the MCP client is not installed: run tests/mcp/install-client")
        super().__init__(shell)
        script = f"{SOURCE}/tests/mcp/client.mjs"
        shell.write(f"cd {PROJECT} && exec node {script} {MODULES} {' '.join(options)}\n")
        self.tools = {tool["name"]: tool for tool in shell.next_record()["tools"]}

    def cancel(self, id: int) -> None:
        self.write({"cancel": id})
        assert self.process.next_record().keys() == {"id", "error"}

    def _request(self, id: int, call: Record) -> Record:
        return {"id": id, **call}
