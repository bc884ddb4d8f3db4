"""What is written in two places agrees."""

import re
import runpy

from conftest import ROOT


def test_the_generated_docs_are_current(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs")
    for path, text in runpy.run_path(f"{ROOT}/docs/reference.py")["generated"]().items():
        assert path.read_text() == text, "Run .venv/bin/python docs/reference.py"


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("[cpr]*/README.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
