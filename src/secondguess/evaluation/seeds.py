"""Average an estimate over seeds, with an interval that allows for both questions and seeds.

Questions and seeds are crossed random effects. All seeds share the resamples of the questions, so
the bootstrap of their mean has the variance of the questions, and that of whatever a seed does to
each question by itself, as in sampling. It lacks what a seed does to all questions at once, as in
training. That shows as spread between the seeds beyond what the resamples predict, and is added.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
from scipy import stats

from secondguess.evaluation.bootstrap import LEVEL, UNDEFINED, Estimate

_NORMAL = NormalDist().inv_cdf(1 - LEVEL / 2)


@dataclass(frozen=True)
class SeedMean(Estimate):
    """`over_seeds` makes one. Differences are taken seed by seed, so they stay paired."""

    each: tuple[Estimate, ...] = ()

    def __sub__(self, other: Estimate) -> "SeedMean":
        assert isinstance(other, SeedMean)
        return over_seeds([a - b for a, b in zip(self.each, other.each, strict=True)])

    def __neg__(self) -> "SeedMean":
        return over_seeds([-estimate for estimate in self.each])

    @property
    def values(self) -> list[float]:
        return [estimate.value for estimate in self.each]

    @property
    def sd(self) -> float:
        """This is the standard deviation between the seeds."""
        if len(self.each) < 2:
            return math.nan
        return float(np.std(np.subtract(self.values, self.values[0]), ddof=1))

    @cached_property
    def _excess(self) -> float:
        """This is the variance that the seeds add to the mean, beyond the bootstrap's."""
        if not self.testable or not self.sd > 0:
            return 0
        resampled = np.stack([estimate.resampled for estimate in self.each])
        resampled = resampled[:, ~np.isnan(resampled).any(0)]  # (seeds, resamples)
        expected = (resampled - resampled.mean(1, keepdims=True)).var(0, ddof=1).mean()
        return max(self.sd**2 - float(expected), 0) / len(self.each)

    @property
    def error(self) -> float:
        return math.sqrt(super().error ** 2 + self._excess)

    @property
    def _freedom(self) -> float:
        """Satterthwaite's degrees of freedom allow for estimating the excess from few seeds."""
        return (len(self.each) - 1) * (self.error**2 / self._excess) ** 2

    @property
    def interval(self) -> tuple[float, float]:
        if not self._excess:
            return super().interval
        bootstrap = Estimate(self.value, self.resampled).interval
        below, above = (
            float(stats.t.ppf(1 - LEVEL / 2, self._freedom))
            * math.sqrt(((end - self.value) / _NORMAL) ** 2 + self._excess)
            for end in bootstrap
        )
        return self.value - below, self.value + above

    @property
    def p_value(self) -> float:
        if not self._excess:
            return super().p_value
        return float(2 * stats.t.sf(abs(self.value) / self.error, self._freedom))


def over_seeds(estimates: Sequence[Estimate]) -> SeedMean:
    """Return the mean of one estimate for each seed. They must share their resamples."""
    value = float(np.mean([estimate.value for estimate in estimates]))
    if math.isnan(value) or not all(estimate.testable for estimate in estimates):
        return SeedMean(value, UNDEFINED.resampled, False, tuple(estimates))
    return SeedMean(value, np.mean([e.resampled for e in estimates], 0), True, tuple(estimates))
