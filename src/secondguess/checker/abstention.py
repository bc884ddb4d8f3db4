"""From one detector's score to a confidence and a decision."""

import math
from dataclasses import dataclass

import numpy as np

from secondguess.evaluation.abstention import Threshold
from secondguess.evaluation.calibration import isotonic
from secondguess.records import Floats, Status


@dataclass(frozen=True)
class AbstentionPolicy:
    detector: str
    threshold: Threshold
    known: Floats  # the study's scores, with the highest in place of an undefined one
    quality: Floats  # empty without labels

    def confidence(self, score: float, status: Status) -> float | None:
        if not len(self.quality):
            return None
        if status != "answered":
            return 0.0
        filled = np.array([score if math.isfinite(score) else self.known.max()])
        return float(isotonic(self.known, self.quality, filled)[0])

    def abstains(self, score: float, status: Status) -> bool | None:
        """What is no attempt is never kept. Otherwise, return None if there is no threshold."""
        if status != "answered":
            return True
        if math.isnan(self.threshold.value):
            return None
        return not self.threshold.keeps(np.array(score))
