"""Copies of a question share a fold, however they are spelt."""

from dataclasses import replace

import numpy as np
import pytest
from test_scoring import dataset, scores, stored

from secondguess.detectors.repeats import are_among, fold_names
from secondguess.detectors.supervised.stage import Rows
from secondguess.detectors.supervised.training_set import TrainingSet


def respelt(items):
    return [
        (replace(found, id=f"copy {found.id}", question=found.question.upper()[:-1]), given)
        for found, given in items
    ]


def test_names_depend_on_the_passage_and_not_on_the_order():
    asked = [("Who?", "a"), ("who", "A "), ("Who?", "b"), ("When?", "a")]
    names = fold_names(asked)
    assert [names.index(name) for name in names] == [0, 0, 2, 3]
    assert names[3] == "When?"  # so a dataset without repeats keeps its folds
    assert fold_names(asked[::-1]) == names[::-1]


def test_another_datasets_questions_are_found_in_any_spelling():
    assert are_among(["who  is it", "new", "New"], {"Who is it?"}) == [True, False, False]
    assert are_among(["a", "a"], ()) == [False, False]


def test_copies_are_scored_by_the_same_fit_and_left_out_of_the_background(tmp_path):
    items, others = dataset(20), dataset(20, "other", seed=1)
    names = ["mahalanobis", "relative-mahalanobis", "focus", "msp-line"]
    own = stored(tmp_path / "own", items + respelt(items))
    found = scores(own, names, [stored(tmp_path / "clean", others)])
    assert found[names][20:].to_numpy() == pytest.approx(found[names][:20].to_numpy())
    louder = [(replace(g, question=f" {g.question}!"), given) for g, given in items]
    assert found.equals(scores(own, names, [stored(tmp_path / "mixed", others + louder)]))


def test_copies_stay_together_in_a_learners_outer_and_inner_folds():
    texts = [f"{word} {n}" for word in ("question", "QUESTION ") for n in range(20)]
    quality = np.arange(40) % 2.0
    rows = Rows([], [*map(str, range(40))], texts, [""] * 40, quality, 0.5)
    assert sorted(rows.questions[:20]) == [*range(20)]
    assert (rows.questions[:20] == rows.questions[20:]).all()
    for held in TrainingSet([], quality < 0.5, quality, rows.questions).folds():
        assert (held[:20] == held[20:]).all()


def test_one_instruction_with_many_passages_is_many_questions():
    passages = [*map(str, range(10))]
    rows = Rows([], passages, ["Sum it up."] * 10, passages, np.ones(10), 0.5)
    assert sorted(rows.questions) == [*range(10)]
