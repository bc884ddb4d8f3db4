"""Metrics against check values, scikit-learn and SciPy, and the statistics by simulation."""

from math import isnan, nan

import numpy as np
import pytest
from pytest import approx
from scipy.stats import norm, pearsonr
from sklearn.metrics import roc_auc_score

from secondguess.evaluation import auroc, bootstrap, prr
from secondguess.evaluation.bootstrap import Bootstrap, Estimate, holm, tied_with_best
from secondguess.evaluation.metrics import weighted_aurocs
from secondguess.evaluation.threshold import knee

QUALITY = np.array([1, 1, 0, 1, 0, 0])


def test_check_values():
    assert auroc(1 - QUALITY, range(6)) == approx(0.888889, abs=1e-6)
    assert prr(QUALITY, range(6), max_rejection=1) == approx(0.819820, abs=1e-6)
    assert prr(QUALITY, range(6)) == approx(1)


def test_a_perfectly_wrong_detector_is_not_flipped():
    assert auroc(1 - QUALITY, QUALITY) == 0
    assert prr(QUALITY, QUALITY) < 0


@pytest.mark.parametrize("quality", [np.sort(QUALITY), np.sort(QUALITY)[::-1]])
def test_a_constant_score_is_chance_in_any_order(quality):
    assert auroc(1 - quality, [7] * 6) == 0.5
    assert prr(quality, [7] * 6) == approx(0)


def test_nan_ranks_as_most_uncertain():
    assert auroc([0, 0, 1], [1, np.inf, nan]) == 1
    assert auroc([0, 1, 0, 1], [nan, nan, 1, 2]) == (0.5 + 1 + 0 + 1) / 4
    assert prr([1, 1, 1, 0], [1, 2, 3, nan]) == approx(1)


def test_undefined_and_invalid_input():
    assert all(
        map(isnan, [auroc([1, 1], [1, 2]), auroc([], []), prr([1] * 4, range(4)), prr([], [])])
    )
    for call in (
        lambda: auroc([0, 1], [1]),
        lambda: auroc([0, 0.5], [1, 2]),
        lambda: prr([1], [1], 0),
    ):
        with pytest.raises(ValueError, match="must|expected"):
            call()


def test_weighted_aurocs_equal_scikit_learn_with_ties():
    random = np.random.default_rng(0)
    wrong, score = random.random(60) < 0.6, random.integers(8, size=60).astype(float)
    weights = random.integers(4, size=(20, 60)).astype(float)
    expected = [roc_auc_score(wrong, score, sample_weight=row) for row in weights]
    np.testing.assert_allclose(weighted_aurocs(wrong, score, weights), expected)


def test_pearson_equals_scipy_and_skips_undefined_scores():
    random = np.random.default_rng(0)
    x = random.normal(size=500)
    y = x + random.normal(size=500)
    x[0] = nan
    found, expected = Bootstrap(500, 0, "d").pearson(x, y), pearsonr(x[1:], y[1:])
    assert found.value == approx(expected.statistic)
    assert found.interval == approx(tuple(expected.confidence_interval()), abs=0.015)
    assert isnan(Bootstrap(500, 0, "d").pearson(np.ones(500), y).value)


def test_holm_by_hand():
    np.testing.assert_allclose(holm([0.04, nan, 0.01, 0.03, 0.9]), [0.09, nan, 0.04, 0.09, 0.9])


def test_p_is_the_difference_over_its_standard_error():
    spread = np.array([-1, 1]) / np.sqrt(2)  # a standard deviation of 1
    assert Estimate(6, spread).p_value == approx(2 * norm.sf(6))
    assert Estimate(0, np.zeros(9)).p_value == 1


def test_too_few_of_one_class_is_not_tested():
    wrong = np.arange(50) < 2
    perfect, flat = (Bootstrap(50, 0, "d").auroc(wrong, s) for s in (1.0 * wrong, np.zeros(50)))
    assert isnan((perfect - flat).p_value)
    assert tied_with_best([perfect, flat]) == [True, True]


def test_the_knee_of_an_exponential_cdf_is_where_its_slope_is_the_diagonals():
    score = -np.log(1 - np.arange(1000) / 1000)
    assert knee(score) == approx(np.log(score.max()), abs=0.02)
    assert knee(-score) == approx(-np.log(score.max()), abs=0.02)
    assert knee(np.append(score, nan)) == knee(score)
    assert isnan(knee(np.ones(9)))


@pytest.fixture
def fewer_resamples(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 400)


def simulate(random, shifts, count=200):
    """Correlated detectors whose true AUROC is Phi(shift / sqrt 2)."""
    wrong, shared = random.random(count) < 0.7, random.normal(size=count)
    resamples = Bootstrap(count, int(random.integers(2**31)), "d")
    scores = (s * wrong + 0.8 * shared + 0.6 * random.normal(size=count) for s in shifts)
    return [resamples.auroc(wrong, score) for score in scores]


def test_intervals_cover_about_95_percent(fewer_resamples):
    random, truth = np.random.default_rng(0), norm.cdf(np.array([1, 0.7]) / np.sqrt(2))
    covered = []
    for _ in range(500):
        first, second = simulate(random, [1, 0.7])
        pairs = ((first.interval, truth[0]), ((first - second).interval, truth[0] - truth[1]))
        covered.append([low <= true <= high for (low, high), true in pairs])
    assert np.mean(covered, 0) == approx([0.95, 0.95], abs=0.025)


def test_equal_detectors_are_rarely_called_different(fewer_resamples):
    random, any_called, first_dropped = np.random.default_rng(1), [], []
    for _ in range(250):
        baseline, *others = estimates = simulate(random, [1] * 8)
        any_called.append((holm([(other - baseline).p_value for other in others]) < 0.05).any())
        first_dropped.append(not tied_with_best(estimates)[0])
    assert 0 < np.mean(any_called) <= 0.07
    assert np.mean(first_dropped) <= 0.07


def test_a_real_gain_is_found_among_60_detectors(fewer_resamples):
    random, found, false = np.random.default_rng(2), 0, 0
    for _ in range(10):  # 7.9 points on 1,000 questions: z is about 5, and Holm asks for 3.3
        baseline, *others = simulate(random, [1, 1.4, *[1] * 58], count=1000)
        called = holm([(other - baseline).p_value for other in others]) < 0.05
        found, false = found + called[0], false + called[1:].any()
    assert found >= 9
    assert false <= 2


def test_fewer_resamples_of_many_questions_give_the_interval_of_theory():
    random, count = np.random.default_rng(0), 40_000
    wrong = np.arange(count) % 2 == 0
    found = Bootstrap(count, 0, "d").auroc(wrong, random.random(count))
    assert len(found.resampled) == 250
    # At chance, the variance of an AUROC is (n + 1) / (12 n_wrong n_right).
    margin = 1.96 * np.sqrt((count + 1) / (3 * count**2))
    assert np.array(found.interval) - found.value == pytest.approx([-margin, margin], rel=0.15)
