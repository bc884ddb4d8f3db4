"""This module lays out the page's own pictures, in percent of their width and height.

The browser draws them, so their text keeps its size on a phone, and may be in any script.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from secondguess.records import Bools, Floats
from secondguess.report.results import Results, guessing

_BINS = 30

Tick = tuple[float, str]


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(100 * float(np.clip(share, 0, 1)), 2)

    def ticks(self, factor: float = 1) -> list[Tick]:
        from matplotlib.ticker import MaxNLocator

        low, high = factor * self.low, factor * self.high
        values = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)
        return [(self(v / factor), f"{v + 0:g}") for v in values if low <= v <= high + 1e-9]


@dataclass(frozen=True)
class Standings:
    """These are a model's detectors, best first, placed by their quality and their cost."""

    rows: list[pd.Series]  # of ranking.csv, with `cost`, its place `x`, and `is_notable`
    quality: Scale
    cost_ticks: list[Tick]


@dataclass(frozen=True)
class Histogram:
    heights: list[float]
    kept: list[float]  # the lower part of each bar
    scale: Scale


def standings(results: Results, model: str) -> Standings | None:
    """Return None if no detector has a value, as without labels."""
    metadata = results.metadata
    if model not in metadata.models:
        return None
    rows = results.rows("ranking", model=model).dropna(subset="value")
    if rows.empty:
        return None
    costs = results.costs(model=model).sum(axis=1).groupby("detector").mean()
    rows = rows.assign(cost=rows["detector"].map(costs))
    logs = np.log10(rows["cost"].clip(lower=1))
    # The wider margin on the right is for names.
    margin = max(0.1 * np.ptp(logs), 0.2)
    across = Scale(logs.min() - margin, logs.max() + 1.5 * margin)
    steps = (1, 2, 5) if across.high - across.low < 2.2 else (1,)
    marks = [step * 10**power for power in range(8) for step in steps]
    cost_ticks = [
        (across(np.log10(m)), f"{m:,}") for m in marks if across.low <= np.log10(m) <= across.high
    ]
    # A name is worth its room if nothing as cheap is better, or if the verdict may speak of it.
    is_notable = rows["cost"] < rows["cost"].cummin().shift(fill_value=np.inf)
    is_notable |= rows["detector"].isin([results.chosen(model), metadata.named("length")])

    lowest = min(guessing(metadata.metric), rows["value"].min())
    highest = max(guessing(metadata.metric) + 0.1, rows[["value", "high"]].max().max())
    room = 0.06 * (highest - lowest)
    placed = rows.assign(x=logs.map(across), is_notable=is_notable)
    quality = Scale(lowest - room, highest + room)
    return Standings([row for _, row in placed.iterrows()], quality, cost_ticks)


def histogram(scores: Floats, is_withheld: Bools) -> Histogram | None:
    finite = scores[np.isfinite(scores)]
    if not len(finite):
        return None
    counts, edges = np.histogram(finite, _BINS)
    kept, height = np.histogram(scores[~is_withheld], edges)[0], Scale(0, counts.max())
    return Histogram([*map(height, counts)], [*map(height, kept)], Scale(edges[0], edges[-1]))
