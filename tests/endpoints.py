"""An imitation of an OpenAI-compatible server."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import httpx


def completion(text, finish="stop", refusal=None):
    message = {"role": "assistant", "content": text, "refusal": refusal}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": finish}
    return 200, {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "eyes",
        "choices": [choice],
    }


def failure(status, code, message="No."):
    return status, {
        "error": {"message": message, "type": "invalid_request_error", "param": None, "code": code}
    }


class Endpoint(BaseHTTPRequestHandler):
    """Chat completions as OpenAI documents them. It gives the scripted replies first."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers, body))
        script = self.server.script
        status, reply = (
            script.pop(0) if script else completion(f'"one <b>number</b>\n{len(self.server.requests)}"')
        )
        time.sleep(self.server.delay)
        self._reply(status, reply)

    def do_GET(self):
        self._reply(200, {"object": "list", "data": [{"id": name} for name in self.server.models]})

    def _reply(self, status, reply):
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Retry-After": "0.01",
            "Location": "/v1/elsewhere",
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@contextmanager
def running(server):
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    with server:
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def serving(server):
    """One of deixis's own servers, and a client for it."""
    from deixis.apps.web.hosting import listen  # which imports FastAPI

    with listen("127.0.0.1", 0, None) as door:
        thread = threading.Thread(target=server.run, args=([door],))
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        try:
            yield httpx.Client(
                base_url=f"http://127.0.0.1:{door.getsockname()[1]}", timeout=120, trust_env=False
            )
        finally:
            server.should_exit = True
            thread.join()
