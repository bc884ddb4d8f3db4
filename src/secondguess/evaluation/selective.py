"""Answer only below a threshold, chosen so that the kept answers' error rate is guaranteed."""

import math
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import betainc, betaincinv

from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.pairs import ScoredPair, by_detector
from secondguess.records import Bools, Floats, Ints

CANDIDATES = 10
LEAST_GAIN = 0.1  # the share of the error rate that a target must remove to be worth offering


def _evidence(wrong: Bools, questions: Ints) -> tuple[float, float]:
    """Return how many independent errors and answers these are worth (Kish's effective size).

    That takes the worst case, in which all answers to a question are right or wrong together.
    """
    if not len(wrong):
        return 0, 0
    size = len(wrong) ** 2 / float((np.bincount(questions) ** 2).sum())
    return float(wrong.mean()) * size, size


def guaranteed_threshold(
    wrong: Bools, score: Floats, questions: Ints, error: float, level: float
) -> float:
    """Return the highest candidate below which the error rate is at most `error`, or else NaN.

    The candidates are the scores' deciles. Given one, the answers strictly below it are a random
    sample of all that lie below it, so a binomial test of their errors is exact, also with ties.
    Bonferroni's correction lets the claim fail with probability `level` for all candidates at
    once. Each test only asks whether one upper bound lies under `error`, so that holds for any
    number of targets.
    """
    ordered = np.append(np.sort(np.nan_to_num(score, nan=np.inf)), np.inf)
    for tenth in range(CANDIDATES, 0, -1):
        candidate = ordered[len(score) * tenth // CANDIDATES]
        errors, size = _evidence(wrong[score < candidate], questions[score < candidate])
        # This is the binomial distribution function, for counts that need not be whole.
        if errors < size and betainc(size - errors, errors + 1, 1 - error) <= level / CANDIDATES:
            return float(candidate)
    return math.nan


def held_out(pair: ScoredPair) -> Bools:
    """Return a mask of the half of the questions that does not choose the threshold."""
    test: Bools = pair.questions % 2 == 1
    return test


def threshold_for(
    pair: ScoredPair, detector: str, label: str, error: float, confidence: float
) -> float:
    """Guarantee `error` for all of the pair's detectors at once, so that any may be picked."""
    choosing, level = ~held_out(pair), (1 - confidence) / pair.scores.shape[1]
    wrong, score = pair.wrong[label].to_numpy(bool)[choosing], pair.score(detector)[choosing]
    return guaranteed_threshold(wrong, score, pair.questions[choosing], error, level)


def is_gain(pair: ScoredPair, label: str, error: float) -> bool:
    """Tell whether a target is clearly better than keeping every answer."""
    return bool(error <= (1 - LEAST_GAIN) * pair.wrong[label].mean())


def error_rate(wrong: Bools, questions: Ints) -> tuple[float, float, float]:
    """Return the share of wrong answers, with Clopper and Pearson's 95% interval."""
    count, total = _evidence(wrong, questions)
    if not total:
        return math.nan, math.nan, math.nan
    low = betaincinv(count, total - count + 1, 0.025) if count else 0
    return count / total, low, betaincinv(count + 1, total - count, 0.975) if count < total else 1


def in_full(threshold: float) -> str:
    """Write a threshold with every digit, since rounding could move a tied score across it."""
    return "" if math.isnan(threshold) else repr(threshold)


def selective_frame(metadata: StudyMetadata, pairs: list[ScoredPair]) -> pd.DataFrame:
    """Choose each threshold on half of the questions, and measure it on the other half."""
    rows = []
    for pair, detector in by_detector(metadata, pairs):
        score, test = pair.score(detector), held_out(pair)
        for label, target in product(pair.labels, metadata.errors):
            wrong, cut, outcome = pair.wrong[label].to_numpy(bool), math.nan, "no gain"
            if is_gain(pair, label, target):
                cut = threshold_for(pair, detector, label, target, metadata.confidence)
                outcome = "not met" if math.isnan(cut) else "met"
            kept = test & (score < cut)
            key = (pair.model, pair.dataset, detector, label, target, metadata.confidence)
            result = (
                kept.sum() / max(test.sum(), 1),
                *error_rate(wrong[kept], pair.questions[kept]),
            )
            sizes = ((~test).sum(), test.sum(), pair.wrong[label][test].mean())
            rows.append((*key, in_full(cut), *result, *sizes, outcome))
    columns = (
        "model dataset detector label target confidence threshold coverage error low high "
        "n_calibration n_test share_wrong outcome"
    )
    return pd.DataFrame(rows, columns=columns.split())
