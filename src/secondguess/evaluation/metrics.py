"""These metrics take arrays. Tied scores count as a group, and NaN ranks as most uncertain."""

import numpy as np
from numpy.typing import ArrayLike

from secondguess.records import Bools, Floats, Ints

ECE_BINS = 20


def tie_groups(score: Floats) -> Ints:
    """Return each score's rank among the distinct scores, from 0."""
    return np.unique(score, return_inverse=True, equal_nan=True)[1]


def _checked(truth: ArrayLike, score: ArrayLike) -> tuple[Floats, Floats]:
    first, second = np.asarray(truth, dtype=np.float64), np.asarray(score, dtype=np.float64)
    if first.ndim != 1 or first.shape != second.shape:
        raise ValueError(
            f"expected two vectors of one length, not {first.shape} and {second.shape}"
        )
    return first, second


def weighted_aurocs(wrong: Bools, score: Floats, weights: Floats) -> Floats:
    """Return an AUROC for each row of `weights` (rows, n), which counts how often items occur."""
    order = np.flatnonzero(~wrong)[np.argsort(score[~wrong])]  # the right answers, NaN last
    right_below = np.zeros((len(weights), len(order) + 1))
    np.cumsum(weights[:, order], axis=1, out=right_below[:, 1:])
    # A wrong answer wins against the right ones below it, and half against those tied with it.
    below, through = (score[order].searchsorted(score[wrong], side) for side in ("left", "right"))
    of_wrong = weights[:, wrong]
    wins = np.einsum("ij,ij->i", of_wrong, right_below[:, below] + right_below[:, through]) / 2
    with np.errstate(invalid="ignore"):
        values: Floats = wins / (of_wrong.sum(1) * right_below[:, -1])
    return values


def auroc(wrong: ArrayLike, score: ArrayLike) -> float:
    """Return P(a wrong answer scores above a right one) + P(tie) / 2, or NaN for one class.

    >>> auroc([False, False, True, True], [0.1, 0.4, 0.3, 0.9])
    0.75
    """
    flags, scores = _checked(wrong, score)
    if not np.isin(flags, (0, 1)).all():
        raise ValueError("wrong must hold only True and False, or 1 and 0")
    return float(weighted_aurocs(flags == 1, scores, np.ones((1, len(flags))))[0])


def prr(quality: ArrayLike, score: ArrayLike, max_rejection: float = 0.5) -> float:
    """Return the prediction-rejection ratio: 1 for the best order, and 0 for a random one.

    It is NaN if the quality is constant or no answer may be rejected.

    >>> round(prr([1, 1, 0, 1, 0, 0], [1, 2, 3, 4, 5, 6], max_rejection=1), 6)
    0.81982
    """
    qualities, scores = _checked(quality, score)
    if not 0 < max_rejection <= 1 or not np.isfinite(qualities).all():
        raise ValueError("max_rejection must be in (0, 1], and every quality finite")
    if not len(qualities):
        return float("nan")
    once = np.ones((1, len(qualities)))
    found, best = (
        rejection_gains(kept_quality(qualities, order, once), max_rejection)
        for order in (scores, -qualities)
    )
    return float(share(found, best)[0])


def _by_score(score: Floats, *weighted: Floats) -> list[Floats]:
    """Sum the columns of each (rows, n) over equal scores, from the lowest score up."""
    groups = tie_groups(score)
    order = np.argsort(groups, kind="stable")
    starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
    ordered = [values[:, order] for values in weighted]
    if len(starts) == len(order):
        return ordered
    return [np.add.reduceat(values, starts, 1) for values in ordered]


def kept_quality(quality: Floats, score: Floats, weights: Floats) -> Floats:
    """Return the mean quality of the least uncertain share k / n of the items, (rows, n)."""
    counts, sums = _by_score(score, weights, weights * quality)
    ordered = np.repeat(sums / counts.clip(min=1), counts.astype(np.intp).ravel())
    steps, totals = np.arange(1, len(score) + 1), weights.sum(1, keepdims=True).astype(np.intp)
    if (totals == len(score)).all():
        kept: Floats = ordered.reshape(weights.shape).cumsum(1) / steps
        return kept
    # Questions have unequal numbers of items, so each resample has a size of its own.
    running, starts = np.append(0, ordered.cumsum()), totals.cumsum(0) - totals
    sizes = -(-steps * totals // len(score))  # rounded up
    return share(running[starts + sizes] - running[starts], sizes.astype(np.float64))


def rejection_gains(kept: Floats, max_rejection: float) -> Floats:
    """Return how far the kept quality lies above the mean, averaged over allowed rejections."""
    rejected = int(max_rejection * kept.shape[1] + 1e-9)  # 0.29 * 100 is just under 29
    gains: Floats = kept[:, -max(rejected, 1) :].mean(1) - kept[:, -1]
    return gains


def share(gains: Floats, best: Floats) -> Floats:
    """Return the gains as a share of the best, or NaN where even the best order gains nothing."""
    return gains / np.where(best > 1e-12, best, np.nan)


def weighted_pr_aucs(wrong: Bools, score: Floats, weights: Floats) -> Floats:
    """Return the average precision for the wrong answers, or NaN if there is only one class."""
    flagged, hits = (sums[:, ::-1] for sums in _by_score(score, weights, weights * wrong))
    precisions = hits.cumsum(1) / flagged.cumsum(1).clip(min=1)
    return share((precisions * hits).sum(1), hits.sum(1) * (hits.sum(1) < flagged.sum(1)))


def confidence_bins(confidence: Floats) -> Ints:
    """Assign bins of equal width that are closed on the right. The first includes 0."""
    return (np.arange(1, ECE_BINS) / ECE_BINS).searchsorted(confidence.round(12))


def binned_gaps(quality: Floats, confidence: Floats) -> Floats:
    """Return each item's share of ECE, (n, bins). ECE is the sum of the columns' absolute sums."""
    gaps = np.zeros((len(quality), ECE_BINS))
    gaps[np.arange(len(gaps)), confidence_bins(confidence)] = (quality - confidence) / len(gaps)
    return gaps


def kappa(first: Bools, second: Bools) -> float:
    """Return Cohen's kappa, or NaN if both always give one and the same label."""
    if not len(first):
        return np.nan
    chance = first.mean() * second.mean() + (1 - first.mean()) * (1 - second.mean())
    return float(((first == second).mean() - chance) / (1 - chance)) if chance < 1 else np.nan
