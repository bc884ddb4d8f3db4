"""What the page, its tables and its figures say, without a browser."""

import json
import re
from math import inf, nan

import numpy as np
import pytest
from matplotlib.text import Text
from pages import words
from planted import DETECTORS, planted

from secondguess.report import browser, fonts, page, style
from secondguess.report.glossary import Glossary
from secondguess.report.registry import FIGURES, TABLES, table_names
from secondguess.report.verdict import Offer


@pytest.fixture(autouse=True, scope="module")
def fewer_resamples():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("secondguess.evaluation.bootstrap.RESAMPLES", 100)
        yield


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    models = [{"name": "MSP w/ 检索", "path": "owner/bot"}]
    return planted(
        tmp_path_factory.mktemp("planted"), 200, DETECTORS | {"ppl": (1, 0)}, models=models
    )


def test_every_threshold_is_that_of_the_named_detector(results):
    assert results.metadata.featured == "ppl-aic"
    threshold = results.row("abstention", detector="msp")["threshold"]
    text = words(page.report(results))
    assert "Use MSP." in text
    assert f"keep an answer if its MSP is < {threshold:.4g}." in text
    for name in ("thresholds", "selective"):
        [table] = TABLES[name].build(results)
        assert {row[0].text for row in table.sections[0].rows} == {"faq, ROUGE-L: MSP"}
    assert "ROC curve of MSP." in FIGURES["threshold"].caption(results)


def test_a_target_that_is_no_gain_has_no_threshold(results):
    [table] = TABLES["selective"].build(results)
    assert [cell.text for cell in table.sections[0].rows[-1][2:]] == ["50.0", "no gain", "", ""]


def test_a_papers_tables_are_written_but_not_shown_in_a_study_of_ones_own(results):
    assert {"gains", "claims"} <= {*table_names(results.metadata)}
    assert "AIC paper" not in page.report(results)


def test_a_detectors_name_is_explained_but_not_within_a_models(results):
    pieces = Glossary(results.metadata).pieces("MSP w/ 检索 prefers MSP to PPL-AIC.")
    assert [text for text, is_detector in pieces if is_detector] == ["MSP", "PPL-AIC"]


@pytest.mark.parametrize(("keeps_equal", "rule", "kept"), [(True, "≤ 2", 3), (False, "< 2", 1)])
def test_the_slider_starts_at_the_studys_threshold_also_with_ties(keeps_equal, rule, kept):
    score, wrong = np.array([1, 2, 2, 3, nan, inf]), np.array([0, 0, 1, 1, 1, 1], bool)
    steps, _, start = browser.slider_steps(score, wrong, Offer("d", "", "", 2, keeps_equal))
    assert [(step["kept"], step["keptWrong"]) for step in steps] == [(0, 0), (1, 0), (3, 1), (4, 2)]
    assert (steps[start]["rule"], steps[start]["kept"]) == (rule, kept)


def test_a_sample_is_stated_and_the_slider_still_counts_every_answer(results, monkeypatch):
    monkeypatch.setattr(browser, "SHOWN", 30)
    html = page.report(results)
    assert "a random sample of 30 of the 200 answers" in html
    [place] = json.loads(re.search(r'id="data">(.*?)</script>', html)[1])["places"]
    assert (len(place["answers"]), place["steps"][-1]["kept"]) == (30, 180)


@pytest.mark.filterwarnings("error:Glyph")
def test_a_name_that_no_font_has_is_spelt_out_and_never_drawn_as_boxes(results, monkeypatch):
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", list)
    with style.styled():
        figure = FIGURES["auroc"].build(results)
        fonts.make_legible(figure)
        figure.draw_without_rendering()
    assert figure.axes[0].get_title() == "MSP w/ [U+68C0][U+7D22]\nfaq"
    assert any("Noto Sans CJK" in text.get_text() for text in figure.findobj(Text))
