"""Answer only below a threshold, chosen so that the kept answers' error rate is guaranteed."""

import math
from collections.abc import Iterable
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import bdtr, betaincinv

from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.folds import folds_of
from secondguess.evaluation.pairs import ScoredPair, by_detector
from secondguess.records import Bools, Floats

CANDIDATES = 10


def guaranteed_threshold(wrong: Bools, score: Floats, error: float, confidence: float) -> float:
    """Return the highest candidate below which the error rate is at most `error`, or else NaN.

    The candidates are the scores' deciles. Given one, the answers strictly below it are a random
    sample of all that lie below it, so a binomial test of their errors is exact, also with ties.
    Bonferroni's correction lets the claim hold for all candidates at once.
    """
    ordered = np.append(np.sort(np.nan_to_num(score, nan=np.inf)), np.inf)
    for tenth in range(CANDIDATES, 0, -1):
        candidate = ordered[len(score) * tenth // CANDIDATES]
        kept = wrong[score < candidate]
        if bdtr(kept.sum(), len(kept), error) <= (1 - confidence) / CANDIDATES:
            return float(candidate)
    return math.nan


def held_out(ids: Iterable[str]) -> Bools:
    """Return a mask of the half of the questions that does not choose the threshold."""
    test: Bools = folds_of(ids, 2) == 1
    return test


def _share(count: int, total: int) -> tuple[float, float, float]:
    """Return a proportion with Clopper and Pearson's 95% interval."""
    if not total:
        return math.nan, math.nan, math.nan
    low = betaincinv(count, total - count + 1, 0.025) if count else 0
    return count / total, low, betaincinv(count + 1, total - count, 0.975) if count < total else 1


def selective_frame(metadata: StudyMetadata, pairs: list[ScoredPair]) -> pd.DataFrame:
    """Choose each threshold on half of the questions, and measure it on the other half."""
    rows, test_half = [], cache(held_out)  # since hashing every id is slow
    for pair, detector in by_detector(metadata, pairs):
        score, test = pair.score(detector), test_half(tuple(pair.scores.index))
        for label, target in product(pair.labels, metadata.errors):
            wrong = pair.wrong[label].to_numpy(bool)
            cut = guaranteed_threshold(wrong[~test], score[~test], target, metadata.confidence)
            kept = wrong[test & (score < cut)]
            # It is written in full, since rounding could move a tied score to the other side.
            shown = "" if math.isnan(cut) else repr(cut)
            key = (pair.model, pair.dataset, detector, label)
            outcome = (len(kept) / max(test.sum(), 1), *_share(kept.sum(), len(kept)))
            sizes = ((~test).sum(), test.sum(), _share(wrong[test].sum(), test.sum())[0])
            rows.append((*key, target, metadata.confidence, shown, *outcome, *sizes))
    columns = (
        "model dataset detector label target confidence threshold coverage error low high "
        "n_calibration n_test share_wrong"
    )
    return pd.DataFrame(rows, columns=columns.split())
