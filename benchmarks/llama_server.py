"""llama-server's part of sampler.py: the same token ids, sampling settings and threads."""

import contextlib
import json
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

SLOTS = 30  # three questions at once


@contextlib.contextmanager
def serving(program: str, gguf: str, decoding: Any) -> Iterator[Callable[[list[list[int]]], None]]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    url, threads = f"http://127.0.0.1:{port}", torch.get_num_threads()
    command = [program, "-m", gguf, "--port", str(port), "-t", str(threads), "-np", str(SLOTS)]
    command += ["-c", str(256 * SLOTS)]

    def request(body: dict[str, Any]) -> None:
        data = json.dumps(body | {"n_predict": decoding.max_new_tokens, "cache_prompt": True})
        with urllib.request.urlopen(f"{url}/completion", data.encode(), timeout=600) as reply:
            answers = json.load(reply)
        assert (len(answers) if isinstance(answers, list) else 1) == body.get("n_cmpl", 1)

    def answer(prompts: list[list[int]]) -> None:
        """`n_cmpl` lets a question's samples share its prompt, and the cache the examples."""
        drawn = {"n_cmpl": decoding.samples, "temperature": decoding.temperature, "min_p": 0}
        drawn |= {"top_k": decoding.top_k, "top_p": decoding.top_p, "repeat_last_n": 256}
        drawn |= {"repeat_penalty": decoding.repetition_penalty}
        bodies = [{"prompt": p} | how for p in prompts for how in (drawn, {"temperature": 0})]
        with ThreadPoolExecutor(2 * SLOTS // (decoding.samples + 1)) as pool:
            [*pool.map(request, bodies)]

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with contextlib.suppress(OSError), urllib.request.urlopen(f"{url}/health"):
                    break
                time.sleep(0.2)
            yield answer
        finally:
            server.kill()
