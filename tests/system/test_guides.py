"""Every file, command and snippet of the guides, in order, with a smaller model and sample."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from cluster import wait_for
from conftest import ROOT, need, need_llama

from secondguess.storage import store

BLOCK = re.compile(r"(?:`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)
GUIDE = ROOT / "docs/guides"
LLAMA = ROOT / ".venv/llama"
# Each guide's study, and the detectors that must be in its table.
GUIDES = {
    "questions": ("faq", {"length", "msp", "ppl-aic"}),
    "model": ("tuned", {"length", "msp", "ppl-aic"}),
    "answers": ("log", {"length", "msp", "ppl-aic", "lexical-similarity"}),
    "endpoint": ("served", {"length", "msp", "ppl", "ppl-aic"}),
    "detector": ("mine", {"msp", "weakest", "weakest-aic", "spread", "wavers"}),
    "tasks": ("sums", {"msp", "deepconf", "vote-share"}),
    "rag": ("rag", {"length", "new-words", "new-word-share", "word-evidence", "passage-nli"}),
    "program": ("mine", {"msp", "ppl-aic"}),
    "paper": (
        "mine",
        {"msp", "lexical-similarity", *(f"second-try-layer={n}" for n in (8, 16, 24))},
    ),
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def is_healthy(port):
    with contextlib.suppress(OSError):
        return urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5).status == 200


def follow(guide):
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


def test_every_guide_is_followed():
    assert {page.stem for page in GUIDE.glob("*.md")} == GUIDES.keys()


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide_leads_to_its_table(guide, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    folders = [Path(sys.executable).parent, os.environ["PATH"], LLAMA / "bin"]
    monkeypatch.setenv("PATH", os.pathsep.join(map(str, folders)))
    if guide == "endpoint":
        need_llama()
        monkeypatch.setenv("LLAMA_ARG_THREADS", "1")  # its threads spin while other tests run
        Path("model.gguf").symlink_to(LLAMA / "model.gguf")
    if guide == "paper":
        need("pdflatex", "pdftotext")
    follow(guide)
    study, detectors = GUIDES[guide]
    assert {*store.read_frame(f"results/{study}/metrics.csv")["detector"]} == detectors
    assert store.read_frame(f"results/{study}/scores.parquet")["score"].notna().mean() > 0.9
    assert Path(f"results/{study}/report.html").exists()
    if guide == "paper":
        check_manuscript()


def check_manuscript():
    assert not re.search("Overfull|undefined", Path("paper.log").read_text(errors="replace"))
    prose = " ".join(subprocess.check_output(["pdftotext", "paper.pdf", "-"], text=True).split())
    means = store.read_frame("results/mine/mean_metrics.csv").query("metric == 'auroc'")
    chosen = means.set_index("detector")["value"]["second-try-chosen"]
    assert f"Over 2 seeds, our detector has an AUROC of {100 * chosen:.1f}" in prose
    for file in Path("paper_figures/mine").iterdir():
        assert file.read_bytes() == ("mine-artifact" / file).read_bytes(), file


def test_the_paper_guide_shows_the_files_that_init_writes():
    shown = {
        file: text for file, _, text in BLOCK.findall((GUIDE / "paper.md").read_text()) if file
    }
    starters = ROOT / "src/secondguess/cli/starters/paper"
    assert shown == {name: (starters / name).read_text() for name in ("detector.py", "study.yaml")}
    assert len(shown["detector.py"].splitlines()) < 40
