"""Compute the metrics of each seed, their means, and those of each grid's chosen variant."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import pandas as pd

from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation import comparisons
from secondguess.evaluation.bootstrap import Estimate, holm, mean, tied_with_best
from secondguess.evaluation.grids import ChosenVariant
from secondguess.evaluation.pairs import LOWER_IS_BETTER, METRICS, ScoredPair, line_up
from secondguess.evaluation.seeds import SeedMean, over_seeds

Row = dict[str, object]
_CHOICES = ["model", "dataset", "label", "grid", "detector", "folds", "best"]


def _of_seed(frame: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The files of a study without `seeds` have no such column."""
    return frame[frame["seed"] == seed] if "seed" in frame else frame


def seed_metrics_frame(
    metadata: StudyMetadata, scores: pd.DataFrame, labels: pd.DataFrame
) -> pd.DataFrame:
    """Return what metrics.csv holds in a study with each seed alone, its bootstrap included."""
    frames = []
    for seed in metadata.seeds:
        alone = metadata.model_copy(update={"seed": seed})
        pairs = [*line_up(alone, _of_seed(scores, seed), _of_seed(labels, seed))]
        frames.append(comparisons.metrics_frame(alone, pairs).assign(seed=seed))
    return pd.concat(frames)


class _Cell:
    """This holds one model, dataset and label under every seed."""

    def __init__(
        self,
        metadata: StudyMetadata,
        pairs: Sequence[ScoredPair],
        label: str,
        nested: Sequence[pd.DataFrame | None],
    ) -> None:
        self.pairs, self.label = pairs, label
        self.place: Row = {"model": pairs[0].model, "dataset": pairs[0].dataset}
        self.chosen = {
            grid.chosen.name: [
                ChosenVariant(grid, pair, label, metadata.metric, own)
                for pair, own in zip(pairs, nested, strict=True)
            ]
            for grid in metadata.grids
        }
        self._stand_ins = {grid.chosen.name: grid.variants[0] for grid in metadata.grids}

    def _computed_by(self, pair: ScoredPair, name: str) -> ScoredPair:
        """Return the first seed's pair in place of one that would repeat its bootstrap."""
        first = self.pairs[0]
        is_same = pair.scores[name].equals(first.scores[name]) and all(
            getattr(pair, part)[self.label].equals(getattr(first, part)[self.label])
            for part in ("quality", "wrong")
        )
        return first if is_same else pair

    def estimate(self, metric: str, name: str, beside: str = "") -> SeedMean:
        """Estimate on the questions that the detector scored, or that the one `beside` did."""
        scorer = self._stand_ins.get(beside, beside)
        if name in self.chosen:
            return over_seeds([variant.estimate(metric, scorer) for variant in self.chosen[name]])
        pairs = (self._computed_by(pair, name).scored_by(scorer) for pair in self.pairs)
        return over_seeds([pair.estimate(metric, name, self.label) for pair in pairs])

    def counts(self, name: str) -> Row:
        pair = self.chosen[name][0].scored if name in self.chosen else self.pairs[0]
        return comparisons.counts(pair.scored_by(name), name, self.label)


def _columns(metric: str, estimate: SeedMean) -> Row:
    """A widened interval still ends where the metric does."""
    lowest = -math.inf if metric in {"prr", "prr_full"} else 0
    low, high = np.clip(estimate.interval, lowest, 1)
    found: Row = {"metric": metric, "value": estimate.value, "low": low, "high": high}
    return found | {"sd": estimate.sd, "seeds": len(estimate.each)}


def _ties(metric: str, estimates: dict[str, SeedMean]) -> dict[str, bool]:
    oriented: list[Estimate] = [-e if metric in LOWER_IS_BETTER else e for e in estimates.values()]
    return dict(zip(estimates, tied_with_best(oriented), strict=True))


def _metric_rows(metadata: StudyMetadata, metric: str, cell: _Cell) -> Iterator[Row]:
    estimates = {d.name: cell.estimate(metric, d.name) for d in metadata.with_chosen}
    tied = _ties(metric, {d.name: estimates[d.name] for d in metadata.with_chosen if not d.limit})
    for name, estimate in estimates.items():
        yield (
            cell.place
            | {"detector": name, "label": cell.label, "tied_with_best": tied.get(name, False)}
            | {"lowest": np.min(estimate.values), "highest": np.max(estimate.values)}
            | _columns(metric, estimate)
            | cell.counts(name)
        )


def _comparison_rows(metadata: StudyMetadata, metric: str, cell: _Cell) -> Iterator[Row]:
    """A variant is corrected for all detectors. For any other, a grid counts as its chosen one."""
    variants = {name for grid in metadata.grids for name in grid.variants}
    for family, compared in comparisons.families(metadata, metadata.with_chosen):
        gaps = {
            (name, baseline): cell.estimate(metric, name) - cell.estimate(metric, baseline, name)
            for name, baseline in compared
        }
        adjusted: dict[tuple[str, str], float] = {}
        for tested in (compared, [names for names in compared if names[0] not in variants]):
            adjusted |= zip(tested, holm([gaps[names].p_value for names in tested]), strict=True)
        for (name, baseline), gap in gaps.items():
            yield (
                cell.place
                | {"label": cell.label, "metric": metric, "detector": name, "baseline": baseline}
                | gap.columns("difference")
                | {"p_value": adjusted[name, baseline], "p_raw": gap.p_value, "family": family}
                | {"sd": gap.sd, "seeds": len(gap.each)}
            )


def _ranking_rows(metadata: StudyMetadata, model: str, cells: Sequence[_Cell]) -> list[Row]:
    """Rank a grid by its chosen variant alone, so that trying more variants earns nothing."""
    metric, estimates = metadata.metric, {}
    for d in (d for d in metadata.with_chosen if not d.limit and not d.variant_of):
        found = (cell.estimate(metric, d.name) for cell in cells if cell.place["model"] == model)
        by_seed = zip(*(estimate.each for estimate in found if estimate.testable), strict=True)
        seeds = len(cells[0].pairs)
        estimates[d.name] = over_seeds([*map(mean, by_seed)] or [mean([])] * seeds)
    tied = _ties(metric, estimates)
    return [
        {"model": model, "detector": name, "tied_with_best": tied[name]} | _columns(metric, found)
        for name, found in sorted(estimates.items(), key=lambda item: -item[1].value)
    ]


def _choice_rows(metadata: StudyMetadata, cell: _Cell) -> Iterator[Row]:
    for grid in metadata.grids:
        folds = Counter(name for one in cell.chosen[grid.chosen.name] for name in one.choices)
        values = [cell.estimate(metadata.metric, name).value for name in grid.variants]
        best = grid.variants[np.argmax(np.nan_to_num(np.round(values, 12), nan=-np.inf))]
        for name in grid.variants:
            found = {"label": cell.label, "grid": grid.name, "detector": name}
            yield cell.place | found | {"folds": folds[name], "best": name == best}


def mean_frames(
    metadata: StudyMetadata,
    scores: pd.DataFrame,
    labels: pd.DataFrame,
    nested: pd.DataFrame | None = None,
) -> dict[str, pd.DataFrame]:
    """Return the files of means, by their names. All seeds share the first one's resamples."""
    seeds = metadata.seeds or [metadata.seed]
    inner = [None if nested is None else _of_seed(nested, seed) for seed in seeds]
    by_seed = [
        line_up(metadata, _of_seed(scores, seed), _of_seed(labels, seed), labels) for seed in seeds
    ]
    cells = [
        _Cell(metadata, pairs, label, inner)
        for pairs in zip(*by_seed, strict=True)
        for label in pairs[0].labels
    ]
    each = [*product(METRICS, cells)]
    return {
        "mean_metrics": pd.DataFrame(
            [row for one in each for row in _metric_rows(metadata, *one)],
            columns=[*comparisons.METRIC_COLUMNS, "sd", "lowest", "highest", "seeds"],
        ),
        "mean_comparisons": pd.DataFrame(
            [row for one in each for row in _comparison_rows(metadata, *one)],
            columns=[*comparisons.COMPARISON_COLUMNS, "sd", "seeds"],
        ),
        "mean_ranking": pd.DataFrame(
            [row for model in metadata.models for row in _ranking_rows(metadata, model, cells)],
            columns=["model", *comparisons.MEAN_COLUMNS, "sd", "seeds"],
        ),
        "grid_choices": pd.DataFrame(
            [row for cell in cells for row in _choice_rows(metadata, cell)], columns=_CHOICES
        ),
    }
