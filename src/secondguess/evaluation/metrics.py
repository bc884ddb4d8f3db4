"""Metrics on arrays. Tied scores count as a group, and a NaN score ranks as most uncertain."""

import numpy as np
from numpy.typing import ArrayLike

from secondguess.records import Bools, Floats, Ints


def tie_groups(score: Floats) -> Ints:
    """Each score's rank among the distinct scores, from 0."""
    return np.unique(score, return_inverse=True, equal_nan=True)[1]


def _checked(truth: ArrayLike, score: ArrayLike) -> tuple[Floats, Floats]:
    first, second = np.asarray(truth, dtype=np.float64), np.asarray(score, dtype=np.float64)
    if first.ndim != 1 or first.shape != second.shape:
        raise ValueError(
            f"expected two vectors of one length, not {first.shape} and {second.shape}"
        )
    return first, second


def weighted_aurocs(wrong: Bools, score: Floats, weights: Floats) -> Floats:
    """One AUROC for each row of `weights` (rows, n), which says how often each item counts."""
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
    """P(a wrong answer scores above a right one) + P(tie) / 2. NaN if there is only one class.

    >>> auroc([False, False, True, True], [0.1, 0.4, 0.3, 0.9])
    0.75
    """
    flags, scores = _checked(wrong, score)
    if not np.isin(flags, (0, 1)).all():
        raise ValueError("wrong must hold only True and False, or 1 and 0")
    return float(weighted_aurocs(flags == 1, scores, np.ones((1, len(flags))))[0])


def prr(quality: ArrayLike, score: ArrayLike, max_rejection: float = 0.5) -> float:
    """Prediction-rejection ratio: 1 for the best order of rejection, and 0 for a random one.

    It is NaN if the quality is constant or no answer may be rejected.

    >>> round(prr([1, 1, 0, 1, 0, 0], [1, 2, 3, 4, 5, 6], max_rejection=1), 6)
    0.81982
    """
    qualities, scores = _checked(quality, score)
    if not 0 < max_rejection <= 1 or not np.isfinite(qualities).all():
        raise ValueError("max_rejection must be in (0, 1], and every quality finite")
    count = len(qualities)
    rejected = int(max_rejection * count + 1e-9)  # 0.29 * 100 is just under 29
    if rejected == 0 or np.ptp(qualities) == 0:
        return float("nan")

    def area(ordered: Floats) -> float:
        return float(
            (ordered.cumsum() / np.arange(1, count + 1))[-rejected:].mean() - ordered.mean()
        )

    groups = tie_groups(scores)
    sizes = np.bincount(groups)
    best = area(np.sort(qualities)[::-1])
    found = area(np.repeat(np.bincount(groups, qualities) / sizes, sizes))
    return found / best if rejected > 1 else float("nan")
