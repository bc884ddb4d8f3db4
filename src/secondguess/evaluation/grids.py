"""Measure a grid as one detector, whose variant is chosen on other questions than it scores."""

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from secondguess.config.metadata import GridMetadata
from secondguess.evaluation import metrics
from secondguess.evaluation.bootstrap import (
    CROSS_FITTING,
    MAX_REJECTION,
    Estimate,
    mean,
    tied_with_best,
)
from secondguess.evaluation.folds import FOLDS
from secondguess.evaluation.pairs import ScoredPair
from secondguess.records import Floats


def _percentiles(score: Floats) -> Floats:
    """Put a variant's scores on the scale that all share. This reads no label."""
    shares = (rankdata(metrics.tie_groups(score)) - 0.5) / max(len(score), 1)
    return np.where(np.isnan(score), np.nan, shares)


class ChosenVariant:
    """Each fold of the questions is scored by the variant that is best on the other folds.

    If all folds choose the same one, every metric is that variant's.

    A trained variant's scores of the other folds come from fits that saw this one, and would give
    it away. So the choice goes by `nested`, one seed's rows of nested_scores.parquet.
    """

    def __init__(
        self,
        grid: GridMetadata,
        pair: ScoredPair,
        label: str,
        metric: str,
        nested: pd.DataFrame | None = None,
    ) -> None:
        self._name, self._label = grid.chosen.name, label
        self._pair = pair = pair.scored_by(grid.variants[0])
        folds, inner = pair.folds, {}
        if grid.chosen.trained:
            assert nested is not None
            own = nested[(nested["model"] == pair.model) & (nested["dataset"] == pair.dataset)]
            for name, rows in own[own["detector"].isin(grid.variants)].groupby("detector"):
                inner[name] = rows.set_index("id").loc[pair.scores.index]
                folds = inner[name]["fold"].to_numpy()

        def merit(name: str, fold: int) -> float:
            kept = folds != fold
            score = (inner[name][f"without_{fold}"] if name in inner else pair.scores[name])[kept]
            if metric == "auroc":
                value = metrics.auroc(pair.wrong[label].to_numpy()[kept], score)
            else:
                value = metrics.prr(pair.quality[label].to_numpy()[kept], score, MAX_REJECTION)
            return -np.inf if np.isnan(value) else round(value, 12)

        self.choices: list[str] = []  # by fold
        pooled = np.full(len(pair.scores), np.nan)
        for fold in range(FOLDS):
            best = grid.variants[np.argmax([merit(name, fold) for name in grid.variants])]
            pooled[folds == fold] = _percentiles(pair.score(best))[folds == fold]
            self.choices.append(best)
        if len({*self.choices}) == 1:  # A calibration depends on the scale, and not only on ranks.
            pooled = pair.score(self.choices[0])
        self._pooled = pd.DataFrame({self._name: pooled}, pair.scores.index)
        self._trained = frozenset([self._name] if grid.chosen.trained else [])
        self.scored = self._on(pair)
        is_tied = tied_with_best([pair.estimate(metric, name, label) for name in grid.variants])
        self._contenders = [name for name, tied in zip(grid.variants, is_tied, strict=True) if tied]

    def _on(self, pair: ScoredPair) -> ScoredPair:
        frames = self._pooled.loc[pair.scores.index], pair.quality, pair.wrong, pair.groups
        return ScoredPair(pair.model, pair.dataset, *frames, pair.bootstrap, self._trained)

    def estimate(self, metric: str, beside: str = "") -> Estimate:
        """Estimate on the variants' questions, or on those that the detector `beside` scored.

        What the choice adds to the contenders' mean is widened, as a trained detector's metric is.
        That is nothing if one variant is clearly the best, and little if they rank alike.
        """
        pair = self._pair.scored_by(beside)
        scored = self.scored if pair is self._pair else self._on(pair)
        found = scored.estimate(metric, self._name, self._label)
        common = mean(pair.estimate(metric, name, self._label) for name in self._contenders)
        if not (found.testable and common.testable):
            return found
        added = found - common
        spread = (CROSS_FITTING - 1) * (added.resampled - added.value)
        return Estimate(found.value, found.resampled + spread)
