"""Turn a score into a confidence in [0, 1], learnt from other questions' scores and qualities."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import isotonic_regression

from secondguess.evaluation.folds import FOLDS
from secondguess.records import Floats, Ints

BINS = 10
# A normaliser takes the calibration scores and qualities, and the scores to normalise, all finite.
Normaliser = Callable[[Floats, Floats, Floats], Floats]


def min_max(known: Floats, quality: Floats, score: Floats) -> Floats:
    if np.ptp(known) == 0:
        return np.full(len(score), 0.5)
    confidence: Floats = (known.max() - score) / np.ptp(known)
    return confidence.clip(0, 1)


def quantile(known: Floats, quality: Floats, score: Floats) -> Floats:
    return 1 - np.sort(known).searchsorted(score) / len(known)


def binned(known: Floats, quality: Floats, score: Floats) -> Floats:
    """Return the mean quality in bins of equal count. Their edges are scores, so none is empty."""
    tops = np.unique(np.quantile(known, np.arange(1, BINS + 1) / BINS, method="inverted_cdf"))
    bins = tops.searchsorted(known)
    means: Floats = np.bincount(bins, quality) / np.bincount(bins)
    return means[tops[:-1].searchsorted(score)]


def isotonic(known: Floats, quality: Floats, score: Floats) -> Floats:
    """Interpolate between an isotonic fit's plateaus, so that the scores' order mostly survives."""
    values, groups, counts = np.unique(known, return_inverse=True, return_counts=True)
    levels = isotonic_regression(
        np.bincount(groups, quality) / counts, weights=counts, increasing=False
    ).x.round(12)
    plateaus = np.split(np.arange(len(values)), np.flatnonzero(np.diff(levels)) + 1)
    knots: dict[float, float] = {}
    for number, plateau in enumerate(plateaus):
        level, members = levels[plateau[0]], values[plateau]
        ends = [members[0]] if level in (0, 1) or number == 0 else []
        if level in (0, 1) or number == len(plateaus) - 1:
            ends.append(members[-1])
        knots |= dict.fromkeys(ends or [np.average(members, weights=counts[plateau])], level)
    confidence: Floats = np.interp(score, [*knots], [*knots.values()])
    return confidence


NORMALISERS: dict[str, Normaliser] = {
    "min-max": min_max,
    "quantile": quantile,
    "binned": binned,
    "isotonic": isotonic,
}


def held_out_confidence(name: str, quality: Floats, score: Floats, folds: Ints) -> Floats:
    """Calibrate each fold on the others. An undefined score counts as the highest known one."""
    confidence = np.full(len(score), np.nan)
    defined = np.isfinite(score)
    for held in (folds == fold for fold in range(FOLDS)):
        if held.any() and not held.all():
            known = score[defined & ~held]
            filled = np.where(defined, score, known.max() if len(known) else 0)
            confidence[held] = NORMALISERS[name](filled[~held], quality[~held], filled[held])
    return confidence
