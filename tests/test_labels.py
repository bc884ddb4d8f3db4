import numpy as np
import pytest
from rouge_score.rouge_scorer import RougeScorer

from secondguess.labels.semantic import best_cosines
from secondguess.overlap import rouge as rouge_l


def test_ascii_text_scores_exactly_as_rouge_score_does():
    words = "The runs running U.S.A. it's 1,000 co-op a_b Cats cat was dying 3.5 -- (x)".split()
    random, scorer = np.random.default_rng(0), RougeScorer(["rougeL"], use_stemmer=True)
    for _ in range(300):
        answer, reference = (
            "x " + " ".join(random.choice(words, random.integers(6))) for _ in "ab"
        )
        expected = scorer.score(reference, answer)["rougeL"].fmeasure
        assert rouge_l(answer, [reference]) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("answer", "references", "expected"),
    [
        ("москва.", ["Москва"], 1),
        ("北京。", ["北京"], 1),
        ("北京市", ["北京"], 0.8),
        ("नई दिल्ली", ["दिल्ली"], 2 / 3),
        ("Röntgen", ["Wilhelm Conrad Ro\u0308ntgen"], 0.5),
        ("Röntgen", ["R ntgen"], 0),
        ("+", ["+"], 1),
        ("", ["Paris"], 0),
        ("Twain", ["Clemens", "Mark Twain", "Samuel Mark Twain"], 2 / 3),
    ],
)
def test_rouge_in_any_script_against_the_best_reference(answer, references, expected):
    assert rouge_l(answer, references) == pytest.approx(expected)


def test_an_exact_half_is_not_under_the_threshold():
    # Precision 4/11 and recall 4/5 give 0.4999999999999999 in floating point.
    assert rouge_l("a b c d e f g h i j k", ["a b c d z"]) == 0.5


def test_cosines_take_the_nearest_reference_and_stay_in_range():
    vectors = {"a": [2, 0], "b": [3, 4], "c": [0, 1], "opposite": [-1, 0], "": [1, 0]}
    found = best_cosines(
        ["a", "a", "b", ""],
        [["c", "b"], ["opposite"], ["b"], ["a"]],
        lambda texts: np.array([vectors[text] for text in texts], dtype=np.float32),
    )
    assert found == [0.6, 0, 1, 0]
