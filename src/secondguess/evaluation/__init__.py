"""This package computes metrics with intervals, paired comparisons and thresholds."""

from secondguess.evaluation.metrics import auroc, prr

__all__ = ["auroc", "prr"]
