"""Metrics with intervals, paired comparisons, correlations and thresholds."""

from secondguess.evaluation.metrics import auroc, prr

__all__ = ["auroc", "prr"]
