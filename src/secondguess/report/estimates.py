"""This module gathers the figures that tables show: over seeds, and against the baselines."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from secondguess.config.metadata import StudyMetadata
from secondguess.records import Level
from secondguess.report.results import Results

LEVEL = 0.05  # of the paired tests
BEATS = "*"
COSTS = {"decoded_tokens": "Tokens", "model_passes": "Passes", "helper_inputs": "Helper inputs"}


class Key(NamedTuple):
    metric: str
    detector: str
    dataset: str
    label: str  # empty for claims
    model: str


@dataclass(frozen=True)
class Entry:
    value: float
    low: float = math.nan
    high: float = math.nan
    sd: float = math.nan  # over seeds
    beats: bool = False  # every one of the study's baselines


def final_file(metadata: StudyMetadata, name: str) -> str:
    """Name the file that holds `metrics`, `comparisons` or `ranking` over all seeds and grids."""
    return f"mean_{name}" if metadata.has_means else name


def direction(metric: str) -> int:
    """Return 1 if a higher value is better, and -1 if a lower one is."""
    from secondguess.evaluation.pairs import LOWER_IS_BETTER  # Planning lacks its scipy.

    return -1 if metric in LOWER_IS_BETTER else 1


def _keys(rows: pd.DataFrame) -> list[Key]:
    return [Key(*map(str, key)) for key in rows[[*Key._fields]].itertuples(index=False)]


def winners(results: Results) -> set[Key]:
    """Return where a detector beats every baseline in its paired tests."""
    baselines = results.metadata.baselines
    if not baselines:
        return set()
    rows = results.rows(final_file(results.metadata, "comparisons"))
    is_ahead = rows["difference"] * rows["metric"].map(direction) > 0
    won = rows[is_ahead & (rows["p_value"] < LEVEL)]
    return set.intersection(*({*_keys(won[won["baseline"] == name])} for name in baselines))


def costs_of(results: Results, detector: str, **place: str) -> pd.Series:
    """Return a detector's mean costs. A grid's chosen variant has the highest of its variants'."""
    grids = {grid.chosen.name: grid.variants for grid in results.metadata.grids}
    costs = results.costs(**place).loc[grids.get(detector, [detector])]
    return costs.groupby("detector").mean().max()


def entries(results: Results, level: Level) -> dict[Key, Entry]:
    """Return every metric of whole answers or of claims."""
    if level == "claim":
        rows, won = results.rows("claim_metrics").assign(label=""), set()
    else:
        rows, won = results.rows(final_file(results.metadata, "metrics")), winners(results)
    figures = rows.reindex(columns=["value", "low", "high", "sd"]).itertuples(index=False)
    return {
        key: Entry(value, low, high, sd, key in won)
        for key, (value, low, high, sd) in zip(_keys(rows), figures, strict=True)
    }


def has_spread(metadata: StudyMetadata) -> bool:
    return len(metadata.seeds) > 1


def seeds_legend(metadata: StudyMetadata) -> str:
    if not has_spread(metadata):
        return ""
    return f"Mean ± standard deviation over {len(metadata.seeds)} seeds."


def variants_legend(with_chosen: bool) -> str:
    warning = "A variant's figure is optimistic if it is picked on these questions."
    return f"{warning} The chosen one is picked on others." if with_chosen else warning


def baselines_legend(titles: Iterable[str]) -> list[str]:
    """Explain the mark, in pieces that are joined with nothing between them."""
    names = [*titles]
    if not names:
        return []
    between = [*[", "] * (len(names) - 2), " and "][: len(names) - 1]
    ends = [*between, f" (paired, Holm-corrected p < {LEVEL})."]
    return [f"{BEATS} beats ", *(piece for pair in zip(names, ends, strict=True) for piece in pair)]
