"""Follow every file, command and snippet of a guide, in order, with a smaller model and sample."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

from cluster import wait_for
from conftest import ROOT

from secondguess.storage import store

BLOCK = re.compile(r"(?:`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)
GUIDE = ROOT / "docs/guides"
LLAMA = ROOT / ".venv/llama"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def is_healthy(port):
    with contextlib.suppress(OSError):
        return urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5).status == 200


def follow(guide, folder, monkeypatch):
    monkeypatch.chdir(folder)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    programs = [Path(sys.executable).parent, os.environ["PATH"], LLAMA / "bin"]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, programs)))
    port, names = free_port(), {}
    page = (GUIDE / f"{guide}.md").read_text()
    page = page.replace("360M", "135M").replace("limit: 20", "limit: 4").replace("8080", port)
    page = page.replace("limit: 100\n", "limit: 40\n").replace("--questions 10", "--questions 4")
    with contextlib.ExitStack() as servers:
        for file, language, text in BLOCK.findall(page):
            if file:
                Path(file).write_text(text)
            elif language == "python":
                exec(text, names)
            elif text.endswith("&\n"):
                server = subprocess.Popen(f"exec {text[:-2]}", shell=True)
                servers.callback(server.wait)
                servers.callback(server.send_signal, signal.SIGKILL)
                wait_for(lambda: is_healthy(port))
            else:
                assert language == "sh"
                subprocess.run(["bash", "-e", "-c", text], check=True)


def assert_finished(study, detectors):
    assert {*store.read_frame(f"results/{study}/metrics.csv")["detector"]} == detectors
    assert store.read_frame(f"results/{study}/scores.parquet")["score"].notna().mean() > 0.9
    assert Path(f"results/{study}/report.html").exists()
