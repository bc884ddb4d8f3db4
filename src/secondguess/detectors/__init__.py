"""Hallucination detectors: pure functions for which higher always means more likely wrong."""

from secondguess.detectors import probability, semantic  # noqa: F401  (they register)
from secondguess.detectors.spectral import aic, couple

__all__ = ["aic", "couple"]
