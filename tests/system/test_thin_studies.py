"""A study with next to nothing to measure still gets its tables, its figures and its page."""

import re

import pytest
from pages import words
from planted import planted

from secondguess.report import latex, page, style
from secondguess.report.registry import FIGURES, figure_names, table_names

PLAIN = {"length": (0, 0), "msp": (2, 0)}


def test_two_questions_show_no_interval(tmp_path):
    two = planted(tmp_path, 2, PLAIN)
    tables = [latex.table_file(two, name) for name in table_names(two.metadata)]
    assert not re.search(r"\[[^]]*\d, [^]]*\d\]", " ".join([words(page.report(two)), *tables]))


@pytest.mark.parametrize("unlabelled", [False, True])
def test_a_study_without_any_attempt_still_renders(tmp_path, unlabelled):
    gone = planted(
        tmp_path, 4, PLAIN, unlabelled, lambda rows: rows.assign(status=["declined", "empty"] * 2)
    )
    text = words(page.report(gone, "study.yaml"))
    assert "The model attempted no question" in text
    assert "4 of 4 answers are no attempt" in text
    assert "from_study" not in text
    for name in table_names(gone.metadata):
        assert "nan" not in latex.table_file(gone, name)
    with style.styled():
        assert all(FIGURES[name].build(gone).axes for name in figure_names(gone.metadata))
