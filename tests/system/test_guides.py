"""The guides, as a user follows them. The longest has a file of its own, to run beside these."""

import pytest
from conftest import need_llama
from guides import GUIDE, LLAMA, assert_finished, follow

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
}


def test_every_guide_is_followed():
    assert {page.stem for page in GUIDE.glob("*.md")} == {*GUIDES, "paper"}


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide_leads_to_its_table(guide, tmp_path, monkeypatch):
    if guide == "endpoint":
        need_llama()
        monkeypatch.setenv("LLAMA_ARG_THREADS", "1")  # its threads spin while other tests run
        (tmp_path / "model.gguf").symlink_to(LLAMA / "model.gguf")
    follow(guide, tmp_path, monkeypatch)
    assert_finished(*GUIDES[guide])
