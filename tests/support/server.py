"""A stand-in for an OpenAI-compatible server, on this machine's loopback address."""

import json
import re
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "sk-test-0123456789abcdef"


def completion(pieces, logprobs=None, *, content=None, tops=False, finish="stop", counted=None):
    entries = [
        {"token": piece, "bytes": [*piece.encode()], "logprob": logprob, "top_logprobs": []}
        for piece, logprob in zip(pieces, logprobs or [], strict=False)
    ]
    for entry in entries * tops:
        entry["top_logprobs"] = [entry | {"top_logprobs": []}, {"token": "w9", "logprob": -4.0}]
    choice = {
        "message": {"content": "".join(pieces) if content is None else content},
        "logprobs": None if logprobs is None else {"content": entries},
        "finish_reason": finish,
    }
    return {"choices": [choice], "usage": {"completion_tokens": counted or len(pieces)}}


def answering(body):
    """To `w4 ...`, it says `w5 w0`. For an odd number it says `w40 w0`, and its samples vary."""
    number = int(re.search(r"w(\d+)", body["messages"][-1]["content"])[1])
    word = number + 1 if number % 2 == 0 else 40 - (body["seed"] % 4 if body["temperature"] else 0)
    logprobs = [-0.1 * (1 + number) - number % 2, -0.5, -0.01] if body.get("logprobs") else None
    return completion([f"w{word}", " w0", ""], logprobs, tops="top_logprobs" in body)


def with_n(reply):
    """Return a server's `reply` that has `n`. Each choice gets the next seed, as vLLM's do."""

    def several(body):
        each = [reply(body | {"seed": body["seed"] + step}) for step in range(body.get("n", 1))]
        counted = sum(one["usage"]["completion_tokens"] for one in each)
        return {
            "choices": [one["choices"][0] for one in each],
            "usage": {"completion_tokens": counted},
        }

    return several


class Server(ThreadingHTTPServer):
    """`reply` maps a request's body to a completion, an HTTP status, or a status and a message."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.reply, self.delay = answering, 0
        self.bodies, self.open, self.most_open = [], 0, 0
        self.lock = threading.Lock()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.bodies.append(body)
            server.open += 1
            server.most_open = max(server.most_open, server.open)
            known = self.headers["Authorization"] == f"Bearer {KEY}"
            reply, delay = server.reply(body) if known else 401, server.delay
        time.sleep(delay)
        with server.lock:
            server.open -= 1
        status = reply if isinstance(reply, int) else 200
        if status != 200:  # as OpenAI does, it quotes the key
            reply = {"error": {"message": f"Refused for {self.headers['Authorization']}"}}
        if isinstance(reply, tuple):
            status, reply = reply[0], {"error": {"message": reply[1]}}
        content = json.dumps(reply).encode()
        with suppress(ConnectionError):  # the client may have timed out
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def running_server():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
