"""The further metrics, the normalisers and the guarantee, against check values and simulation."""

from math import inf, isnan, nan

import numpy as np
import pytest
from pytest import approx
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score, cohen_kappa_score

from secondguess.evaluation import bootstrap, calibration, metrics, prr, selective
from secondguess.evaluation.bootstrap import Bootstrap
from secondguess.evaluation.selective import guaranteed_threshold

QUALITY, RISING = np.array([1.0, 1, 0, 1, 0, 0]), np.arange(6.0)


def estimated_prr(resamples, quality, score):
    found, best = (resamples.rejection(quality, order).gain for order in (score, -quality))
    return found.share_of(best)


def test_check_values():
    resamples = Bootstrap(6, 0, "d")
    rejection, best = resamples.rejection(QUALITY, RISING), resamples.rejection(QUALITY, -QUALITY)
    assert resamples.pr_auc(QUALITY == 0, RISING).value == approx(0.916667, abs=1e-6)
    assert rejection.risk_area.value == approx(0.247222, abs=1e-6)
    assert rejection.full_gain.share_of(best.full_gain).value == approx(0.819820, abs=1e-6)
    assert [rejection.risks[i].value for i in (0, 9, 19)] == approx([0, 1 / 3, 0.5])
    assert isnan(resamples.pr_auc(np.ones(6, bool), RISING).value)


def obvious_prr(quality, score):
    def area(ordered):
        n = len(ordered)
        return (
            np.mean([np.mean(ordered[:k]) for k in range(n - n // 2 + 1, n + 1)]) - quality.mean()
        )

    shared = [quality[score == value].mean() for value in np.sort(score)]
    return area(shared) / area(np.sort(quality)[::-1])


def test_every_resample_equals_the_obvious_metric_on_the_drawn_rows(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 25)
    random, resamples = np.random.default_rng(0), Bootstrap(41, 0, "d")
    quality, tied = random.random(41).round(1), random.integers(9, size=41).astype(float)
    for score in (tied, random.random(41)):
        prrs = estimated_prr(resamples, quality, score).resampled
        precisions = resamples.pr_auc(quality < 0.5, score).resampled
        for counts, *found in zip(resamples._counts[1:], prrs, precisions, strict=True):
            q, s = quality.repeat(counts), score.repeat(counts)
            assert found == approx([obvious_prr(q, s), average_precision_score(q < 0.5, s)])


def test_prrs_intervals_cover_about_95_percent_and_equal_detectors_are_rarely_told_apart(
    monkeypatch,
):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 300)
    random = np.random.default_rng(0)

    def draw(count):
        quality = random.beta(2, 3, count)
        return quality, *(random.normal(-3 * quality) for _ in "ab")

    truth, covered, called = prr(*draw(400_000)[:2]), [], []
    for seed in range(300):
        quality, *both = draw(200)
        resamples = Bootstrap(200, seed, "d")
        first, second = (estimated_prr(resamples, quality, score) for score in both)
        covered.append(first.interval[0] <= truth <= first.interval[1])
        called.append((first - second).p_value < 0.05)
    assert np.mean(covered) == approx(0.95, abs=0.035)
    assert 0 < np.mean(called) <= 0.08


def test_ece_by_hand_with_bins_closed_on_the_right():
    confidence, quality = np.array([0, 0.05, 0.15, 0.16, 1]), np.array([0, 1, 0, 1, 0.5])
    assert metrics.confidence_bins(confidence).tolist() == [0, 0, 2, 3, 19]
    found = Bootstrap(5, 0, "d").ece(quality, confidence)
    assert found.value == approx((0.95 + 0.15 + 0.84 + 0.5) / 5)
    many = Bootstrap(50, 0, "d").ece(np.tile(quality, 10), np.tile(confidence, 10))
    assert many.interval[0] < many.value == approx(found.value)
    assert many.value < many.interval[1]


def test_kappa_equals_scikit_learn():
    first, second = np.random.default_rng(0).random((2, 50)) < [[0.3], [0.6]]
    assert metrics.kappa(first, first | second) == approx(cohen_kappa_score(first, first | second))
    assert isnan(metrics.kappa(np.ones(3, bool), np.ones(3, bool)))


def test_min_max_and_quantile():
    known, asked = np.array([1.0, 2, 2, 5]), np.array([0, 2, 3, 9.0])
    assert calibration.min_max(known, None, asked).tolist() == [1, 0.75, 0.5, 0]
    assert calibration.min_max(np.ones(3), None, asked).tolist() == [0.5] * 4
    assert calibration.quantile(known, None, asked).tolist() == [1, 0.75, 0.25, 0]


def test_binned_has_equal_counts_and_merges_tied_edges():
    known = np.arange(20.0)
    found = calibration.binned(known, known / 100, np.array([-5, 1, 2, 18.5, 99]))
    assert found == approx([0.005, 0.005, 0.025, 0.185, 0.185])
    tied, quality = np.repeat([0.0, 1], [16, 4]), np.repeat([1, 0, 0.2], [12, 4, 4])
    assert calibration.binned(tied, quality, np.array([0, 1.0])) == approx([0.75, 0.2])


@pytest.mark.parametrize(
    ("quality", "asked", "expected"),
    [
        # Plateaus of 0.8, 0.5 and 0.2, with knots at the first score, the mean and the last.
        (
            [0.7, 0.9, 0.4, 0.6, 0.1, 0.3],
            [-1, 0, 1.25, 2.5, 3.75, 9],
            [0.8, 0.8, 0.65, 0.5, 0.35, 0.2],
        ),
        # Those at exactly 1 and 0 keep both ends.
        (QUALITY, [1, 1.75, 2.5, 4], [1, 0.75, 0.5, 0]),
        (RISING / 10, [0, 5], [0.25, 0.25]),
    ],
)
def test_isotonic_by_hand(quality, asked, expected):
    assert calibration.isotonic(RISING, np.array(quality), np.array(asked)) == approx(expected)


@pytest.mark.parametrize("name", calibration.NORMALISERS)
def test_a_confidence_never_sees_its_own_fold_and_an_undefined_score_gets_the_lowest(name):
    random, folds = np.random.default_rng(0), np.arange(500) % 5
    score = random.random(500)
    quality, score[0] = 1 - score, nan
    found = calibration.held_out_confidence(name, quality, score, folds)
    changed = calibration.held_out_confidence(name, np.where(folds, quality, 0), score, folds)
    assert (found == changed)[folds == 0].all()
    assert found[0] == found[folds == 0].min()
    assert np.abs(found - quality)[1:].mean() < 0.04
    assert np.isfinite(calibration.held_out_confidence(name, quality, score * nan, folds)).all()


def test_the_threshold_by_hand():
    # Without an error, 24 answers are the fewest with 0.8^n <= 0.05 / 10.
    score = np.arange(60.0)
    questions = np.arange(60)
    assert guaranteed_threshold(score >= 24, score, questions, 0.2, 0.05) == 24
    assert isnan(guaranteed_threshold(score >= 23, score, questions, 0.2, 0.05))
    assert guaranteed_threshold(score < 0, score, questions, 0.2, 0.05) == inf
    assert isnan(guaranteed_threshold(score < 0, score * nan, questions, 0.2, 0.05))
    # Twenty questions are too few, however often each is asked.
    assert isnan(guaranteed_threshold(score < 0, score, questions // 3, 0.2, 0.05))
    exact = approx((0.15, *binomtest(3, 20).proportion_ci()))
    assert selective.error_rate(questions[:20] < 3, questions[:20]) == exact
    assert selective.error_rate(questions < 9, questions // 3) == exact


@pytest.mark.parametrize("levels", [5, 1000])
def test_the_guarantee_holds_with_and_without_ties(levels):
    random, risks = np.random.default_rng(0), (np.arange(levels) + 0.5) / levels
    found, naive = [], []
    for _ in range(1000):
        score = random.integers(levels, size=400)
        wrong = random.random(400) < risks[score]
        cut = guaranteed_threshold(wrong, score.astype(float), np.arange(400), 0.28, 0.1)
        found += [] if isnan(cut) else [risks[: int(cut)].mean()]
        cuts = (c for c in range(levels, 0, -levels // 50) if wrong[score < c].mean() <= 0.28)
        naive.append(risks[: next(cuts)].mean())
    assert len(found) > 800
    assert np.sum(np.array(found) > 0.28) <= 100
    assert np.sum(np.array(naive) > 0.28) > 150  # what the observed error alone would give
