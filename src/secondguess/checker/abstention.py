"""From one detector's score to a confidence and a decision."""

import math
from dataclasses import dataclass

import numpy as np

from secondguess.evaluation.calibration import isotonic
from secondguess.records import Floats


@dataclass(frozen=True)
class AbstentionPolicy:
    detector: str
    threshold: float
    error: float | None  # the guaranteed rate, or None for the label-free threshold
    known: Floats  # the study's scores, with the highest in place of an undefined one
    quality: Floats  # empty without labels

    def confidence(self, score: float) -> float | None:
        if not len(self.quality):
            return None
        filled = np.array([score if math.isfinite(score) else self.known.max()])
        return float(isotonic(self.known, self.quality, filled)[0])

    def abstains(self, score: float) -> bool | None:
        """Return None if the study has no threshold at all."""
        if math.isnan(self.threshold):
            return None
        return not (score <= self.threshold if self.error is None else score < self.threshold)
