"""A stand-in for Lunos, which cannot be installed: its peer layer around a real `opencode serve`.

Given `serve` and its options, it is `lunos serve`. Without arguments, each line of stdin starts a
session with that prompt, and the session's id is printed.
"""

import base64
import json
import os
import re
import secrets
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

Json = dict[str, Any]
Reply = tuple[int, Any]

REGISTRY = Path.home() / ".local/share/opencode/live"
HEARTBEAT = 2.0


class Lunos:
    def __init__(self, arguments: list[str]) -> None:
        self.engine = subprocess.Popen(["opencode", *arguments], stdout=subprocess.PIPE, text=True)
        self.output = self.engine.stdout or ()
        self.greeting = next(line for line in self.output if "listening" in line)
        self.url = self.greeting.split()[-1]
        login = f"opencode:{os.environ.get('OPENCODE_SERVER_PASSWORD', '')}".encode()
        self.headers = {
            "content-type": "application/json",
            "authorization": f"Basic {base64.b64encode(login).decode()}",
        }
        self.token = secrets.token_hex(32)
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), PeerHandler)
        self.file = REGISTRY / f"{self.engine.pid}-{secrets.token_hex(4)}.json"
        self.queues: dict[str, list[Json]] = defaultdict(list)
        self.sessions: dict[str, Json] = {}
        self.lock = threading.Lock()

    def api(self, route: str, body: Json | None = None) -> Reply:
        data = None if body is None else json.dumps(body).encode()
        request = Request(self.url + route, data, self.headers)
        try:
            with urlopen(request) as reply:
                return reply.status, json.loads(reply.read() or "null")
        except HTTPError as error:
            return error.code, json.load(error)

    def asks_of(self, id: str) -> dict[str, list[Json]]:
        return {
            f"{kind}s": [ask for ask in self.api(f"/{kind}")[1] if ask["sessionID"] == id]
            for kind in ("permission", "question")
        }

    def start_turn(self, id: str, text: str) -> None:
        before = len(self.api(f"/session/{id}/message")[1])
        self.api(f"/session/{id}/prompt_async", {"parts": [{"type": "text", "text": text}]})
        while len(self.api(f"/session/{id}/message")[1]) < before + 2:
            time.sleep(0.02)

    def active_sessions(self) -> dict[str, Json]:
        """Also gives each idle session its next prompt."""
        statuses = self.api("/session/status")[1]
        for id, queue in self.queues.items():
            if queue and id not in statuses:
                self.start_turn(id, queue.pop(0)["text"])
                statuses[id] = {"type": "busy"}
        return {
            id: {kind: len(asks) for kind, asks in self.asks_of(id).items()}
            | {"status": status["type"], "queued": len(self.queues[id]), "directory": os.getcwd()}
            for id, status in statuses.items()
        }

    def publish(self) -> None:
        if not self.sessions:
            self.file.unlink(missing_ok=True)
            return
        content = {
            "version": 1, "pid": self.engine.pid, "heartbeat": int(time.time() * 1000),
            "sessions": self.sessions, "queue": self.queues,
            "control": {"port": self.server.server_port, "token": self.token},
        }
        draft = self.file.with_suffix(".tmp")
        draft.write_text(json.dumps(content))
        draft.replace(self.file)

    def keep_registry(self) -> None:
        REGISTRY.mkdir(mode=0o700, parents=True, exist_ok=True)
        published = 0.0
        while self.engine.poll() is None:
            with self.lock:
                before, self.sessions = self.sessions, self.active_sessions()
                if self.sessions != before or time.time() - published > HEARTBEAT:
                    self.publish()
                    published = time.time()
            time.sleep(0.1)

    def deliver(self, id: str, text: str, interrupts: bool) -> Json:
        asks, queue = self.asks_of(id), self.queues[id]
        if not asks["permissions"] and asks["questions"]:
            first = asks["questions"][0]
            if len(first["questions"]) == 1 and first["questions"][0].get("custom", True):
                self.api(f"/question/{first['id']}/reply", {"answers": [[text]]})
                return {"delivery": "answered"}
        if id not in self.api("/session/status")[1]:
            self.start_turn(id, text)
            return {"delivery": "now"}
        entry = {"id": f"qp_{secrets.token_hex(8)}", "text": text}
        if interrupts and not asks["permissions"]:
            queue.insert(0, entry)
            self.api(f"/session/{id}/abort", {})
            return {"delivery": "interrupted", "position": 1}
        queue.append(entry)
        return {"delivery": "queued", "position": len(queue)}

    def stop(self, id: str) -> Reply:
        asks = self.asks_of(id)
        for permission in asks["permissions"]:
            self.api(f"/permission/{permission['id']}/reply", {"reply": "reject"})
        for question in asks["questions"]:
            self.api(f"/question/{question['id']}/reject", {})
        return self.api(f"/session/{id}/abort", {})

    def serve(self, path: str, body: Json | None) -> Reply:
        match = re.fullmatch(r"/v1/sessions/(\w+)(/.*)", path)
        if not match or match[1] not in self.sessions:
            return 404, {"error": "not active here"}
        id, route = match.groups()
        if body is None and route == "/asks":
            return 200, self.asks_of(id)
        if body is not None and route == "/prompt":
            return 200, self.deliver(id, body["text"], body["interrupt"])
        if body is not None and route == "/stop":
            return self.stop(id)
        ask = re.fullmatch(r"/(permission|question)/(\w+)/(reply|reject)", route)
        if ask and any(own["id"] == ask[2] for own in self.asks_of(id)[f"{ask[1]}s"]):
            return self.api(route, body)
        return 404, {"error": "no such request"}


class PeerHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        self.answer(None)

    def do_POST(self) -> None:
        self.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def answer(self, body: Json | None) -> None:
        reply: Reply
        own_address = f"127.0.0.1:{lunos.server.server_port}"
        if "Origin" in self.headers or self.headers["Host"] != own_address:
            reply = 403, {"error": "loopback only"}
        elif self.headers["Authorization"] != f"Bearer {lunos.token}":
            reply = 401, {"error": "wrong token"}
        else:
            with lunos.lock:
                reply = lunos.serve(self.path, body)
        content = json.dumps(reply[1]).encode()
        self.send_response_only(reply[0])
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"%x\r\n%s\r\n0\r\n\r\n" % (len(content), content))


def pass_output_on() -> None:
    signal.signal(signal.SIGTERM, lambda *_: lunos.engine.terminate())
    for line in chain([lunos.greeting], lunos.output):
        print(line, end="", flush=True)
    lunos.file.unlink(missing_ok=True)


def start_sessions() -> None:
    for line in sys.stdin:
        session = lunos.api("/session", {})[1]["id"]
        lunos.start_turn(session, line.rstrip("\n"))
        print(session, flush=True)


if __name__ == "__main__":
    lunos = Lunos(sys.argv[1:] or ["serve"])
    threading.Thread(target=lunos.server.serve_forever, daemon=True).start()
    threading.Thread(target=lunos.keep_registry, daemon=True).start()
    if sys.argv[1:]:
        pass_output_on()
    else:
        start_sessions()
