"""What a listing costs over MCP, beside the same one from the tool."""

import json
import statistics
import subprocess
import sys
import time

CALLS = 200
ARGUMENTS = {"live": True}
TOOL = ("monitor-ls", "--live")


def main() -> None:
    """Runs in the sandbox as a live session's process, and prints both medians in ms."""
    server = subprocess.Popen("monitor-mcp", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert server.stdin and server.stdout
    params = {"name": "list", "arguments": ARGUMENTS}
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    served, direct = [], []
    for _ in range(CALLS):
        start = time.perf_counter()
        server.stdin.write(request.encode() + b"\n")
        server.stdin.flush()
        answer = server.stdout.readline()
        middle = time.perf_counter()
        listing = subprocess.run(TOOL, stdout=subprocess.PIPE, check=True).stdout
        served.append(middle - start)
        direct.append(time.perf_counter() - middle)
        records = json.loads(answer)["result"]["structuredContent"]["records"]
        if not records or records != [json.loads(line) for line in listing.splitlines()]:
            sys.exit("the listings are empty or differ, so their times mean nothing")
    print(*(statistics.median(times) * 1000 for times in (served, direct)))


if __name__ == "__main__":
    main()
