"""The guide that leads from an empty folder to a manuscript and an artifact."""

import re
import subprocess
from pathlib import Path

from conftest import ROOT, need
from guides import BLOCK, GUIDE, assert_finished, follow

from secondguess.storage import store


def test_it_leads_to_a_manuscript_and_an_artifact(tmp_path, monkeypatch):
    need("pdflatex", "pdftotext")
    follow("paper", tmp_path, monkeypatch)
    variants = (f"second-try-layer={n}" for n in (8, 16, 24))
    assert_finished("mine", {"msp", "lexical-similarity", *variants})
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
