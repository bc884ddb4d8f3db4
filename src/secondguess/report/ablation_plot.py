"""This figure shows each grid's variants, beside the chosen one and the baselines."""

import math
import textwrap
from itertools import cycle, product
from typing import TYPE_CHECKING

import pandas as pd

from secondguess.config.metadata import DetectorMetadata, GridMetadata
from secondguess.report.figures import dot_plot, one_class_note
from secondguess.report.registry import figure, has_labels
from secondguess.report.results import METRICS, Results, label_title
from secondguess.report.style import GREY, SERIES, explain_empty, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_LINES = len(SERIES) - 1  # The last style, which is black, is for the chosen variant.
_COLUMN = 3.03  # inches: one of a paper's two


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan


def _settings(variant: DetectorMetadata, without: str = "") -> str:
    return ", ".join(f"{name}={value}" for name, value in variant.varied.items() if name != without)


def _axis(variants: list[DetectorMetadata]) -> str | None:
    """Return the numeric option with the most values, if the others make few enough lines."""
    values = {name: {v.varied[name] for v in variants} for name in variants[0].varied}
    numeric = [name for name in values if all(math.isfinite(_number(x)) for x in values[name])]
    axis = max(numeric, key=lambda name: len(values[name]), default=None)
    return axis if axis and len({_settings(v, axis) for v in variants}) <= _MOST_LINES else None


def _lines(axes: "Axes", rows: pd.DataFrame, variants: list[DetectorMetadata], axis: str) -> None:
    rows = rows.assign(
        x=[_number(v.varied[axis]) for v in variants], line=[_settings(v, axis) for v in variants]
    )
    for (name, own), style in zip(rows.groupby("line", sort=False), SERIES, strict=False):
        x, y, low, high = own.sort_values("x")[["x", "value", "low", "high"]].to_numpy().T
        axes.plot(x, 100 * y, label=name or "Variants", markevery=1 + len(x) // 24, **style)
        axes.fill_between(x, 100 * low, 100 * high, color=style["color"], alpha=0.1, lw=0)
    ticks = sorted({*rows["x"]})
    if ticks[0] > 0 and ticks[-1] / ticks[0] >= 100:
        axes.set_xscale("log")
        axes.minorticks_off()
    ticks = ticks[:: 1 + (len(ticks) - 1) // 9]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_xlabel(axis)


def _panel(axes: "Axes", results: Results, grid: GridMetadata, model: str, dataset: str) -> None:
    metadata = results.metadata
    label, metric = metadata.labels_of(dataset)[0].name, metadata.metric
    found = results.rows("mean_metrics", model=model, dataset=dataset, metric=metric, label=label)
    rows, measure = found.set_index("detector"), f"{METRICS[metric]} (%)"
    variants = [detector for detector in metadata.detectors if detector.name in grid.variants]
    if axis := _axis(variants):
        _lines(axes, rows.loc[grid.variants], variants, axis)
        axes.set_ylabel(measure)
    else:
        dot_plot(axes, {"Variants": rows.loc[grid.variants]}, "value", 100)
        names = [textwrap.shorten(_settings(v) or v.name, 40, placeholder="…") for v in variants]
        axes.set_yticks(range(len(variants)), names)
        axes.set_xlabel(measure)
    line = axes.axhline if axis else axes.axvline
    chosen = 100 * rows["value"][grid.chosen.name]
    line(chosen, color="black", lw=1, label="Chosen")
    rivals = dict.fromkeys(filter(None, [metadata.named("msp"), *metadata.baselines]))
    # With a `limit`, the variants have scored other questions than the baselines.
    own = (*grid.variants, grid.chosen.name)
    shown = [name for name in rivals if name not in own and not grid.chosen.limit]
    for name, dashes in zip(shown, cycle([":", "--", "-."])):
        line(100 * rows["value"][name], color=GREY, lw=0.9, ls=dashes, label=metadata.title(name))
    title = f"{grid.title}: {results.pair_title(model, dataset)}, {label_title(label)}"
    axes.set_title(textwrap.fill(title, 38))
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=4.2, ncols=2, fontsize=7)
    if rows["value"].isna().all():
        explain_empty(axes, one_class_note(rows, metric))


def _caption(results: Results) -> str:
    seeds = len(results.metadata.seeds)
    return (
        f"Each variant's {METRICS[results.metadata.metric]} with its 95% interval"
        f"{f', as the mean over {seeds} seeds' if seeds > 1 else ''}. The best one's is "
        "optimistic, since it is picked on these questions. The black line is the figure to "
        "report: each fifth of the questions is scored by the variant that is best on the others."
    )


@figure(
    _caption,
    when=lambda metadata: has_labels(metadata) and metadata.grids,
    position=25,
    first_seed=False,
)
def ablation(results: Results) -> "Figure":
    metadata = results.metadata
    cells = [*product(metadata.grids, metadata.places)]
    by_grid = ([d for d in metadata.detectors if d.name in g.variants] for g in metadata.grids)
    longest = max((len(variants) for variants in by_grid if not _axis(variants)), default=0)
    figure, all_axes = panels(len(cells), 2, max(2.7, 1.4 + 0.14 * longest))
    if len(cells) == 1:
        figure.set_figwidth(_COLUMN)
    for axes, (grid, place) in zip(all_axes, cells, strict=True):
        _panel(axes, results, grid, *place)
    return figure
