"""Uncertainty-LINE (Vashurin et al., 2025) removes from a score what length explains."""

from dataclasses import dataclass

import numpy as np

from secondguess.records import Floats


@dataclass(frozen=True)
class Line:
    intercept: float
    slope: float
    span: float  # of the scores that it was fitted on

    def residual(self, lengths: Floats, scores: Floats) -> Floats:
        """Return what the line leaves. The division equals min-max scaling before the fit."""
        return (scores - self.intercept - self.slope * lengths) / self.span


def fit_line(lengths: Floats, scores: Floats) -> Line:
    defined = np.isfinite(scores)
    lengths, scores = lengths[defined], scores[defined]
    if not len(scores):
        return Line(np.nan, np.nan, np.nan)
    low, high = np.percentile(lengths, [5, 95])
    usual = (low < lengths) & (lengths < high)
    if len(np.unique(lengths[usual])) >= 2:  # short answers seldom have that many lengths
        lengths, scores = lengths[usual], scores[usual]
    centred = lengths - lengths.mean()
    slope = float(centred @ scores / (centred @ centred)) if centred.any() else 0.0
    return Line(float(scores.mean() - slope * lengths.mean()), slope, float(np.ptp(scores)) or 1.0)
