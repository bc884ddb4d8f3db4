"""These figures are the AIC paper's Figures 2 and 3, and its plane of uncertainty against AIC."""

import textwrap
from itertools import cycle
from typing import TYPE_CHECKING, Any

import pandas as pd

from secondguess.config.metadata import StudyMetadata
from secondguess.report import style
from secondguess.report.figures import dot_plot, one_class_note, swept_scores
from secondguess.report.registry import (
    asks_about_aic,
    figure,
    has_labels,
    mirrors_aic_paper,
)
from secondguess.report.results import Results
from secondguess.report.style import BLUE, GREY, ORANGE, SERIES, explain_empty, legend_above, panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_AXES = {
    "samples": "Number of samples",
    "layers": "Layer",
    "temperature": "Temperature",
    "top_k": "Top-k",
}
_WRONG: dict[str, Any] = {"marker": "x", "color": ORANGE}
_RIGHT: dict[str, Any] = {"marker": "o", "color": BLUE, "fillstyle": "none"}
_MOST_BANDS = 4  # More would hide each other.


def _curve_title(metadata: StudyMetadata, name: str, axis: str) -> str:
    """Along the layers, a variant of a grid over layers stands for all of them."""
    found = next(detector for detector in metadata.detectors if detector.name == name)
    if axis != "layers" or "layer" not in found.varied:
        return found.title
    title = next(grid.title for grid in metadata.grids if name in grid.variants)
    others = ", ".join(f"{key}={value}" for key, value in found.varied.items() if key != "layer")
    return f"{title} ({others})" if others else title


def _sweeps_caption(results: Results) -> str:
    if mirrors_aic_paper(results.metadata):
        return (
            "Sensitivity (the AIC paper's Figure 2). Bands are 95% intervals of one "
            f"point; the claims table has the narrower paired ones. {results.swept_title()}"
        )
    return (
        "AUROC as one setting changes. Bands, which are drawn for up to four detectors, are 95% "
        "intervals of one point. A curve's best point is picked on these questions, so it is "
        f"optimistic. {results.swept_title()}"
    )


def _correlation_caption(results: Results) -> str:
    source = " (the AIC paper's Figure 3)" if mirrors_aic_paper(results.metadata) else ""
    return f"Correlation of AIC with one-dimensional uncertainties{source}, with 95% intervals."


@figure(
    _sweeps_caption,
    when=lambda metadata: has_labels(metadata) and metadata.axes,
    position=60,
    paper=asks_about_aic,
)
def figure2(results: Results) -> "Figure":
    from matplotlib.ticker import MaxNLocator

    swept = results.metadata.axes
    drawn = results.rows("sweep_metrics").query("axis != 'threshold'")["detector"].unique()
    # Beyond seven detectors, a colour comes back with another marker and line.
    shapes = (SERIES[(n + n // len(SERIES)) % len(SERIES)] for n in range(len(drawn)))
    styles = {
        name: shape | {"color": colour["color"]}
        for name, shape, colour in zip(drawn, shapes, cycle(SERIES))
    }
    figure, all_axes = panels(len(swept), 2, 2.2 + 0.02 * max(len(drawn) - 5, 0), sharey=True)
    for letter, axes, axis in zip("abcd", all_axes, swept, strict=False):
        points = results.rows("sweep_metrics", axis=axis)
        for detector, rows in points.sort_values("setting", kind="stable").groupby(
            "detector", sort=False
        ):
            x, line_style = rows["setting"], styles[detector]
            y, low, high = (100 * rows[column] for column in ("value", "low", "high"))
            title = _curve_title(results.metadata, str(detector), axis)
            axes.plot(x, y, label=title, markevery=1 + len(x) // 12, **line_style)
            if points["detector"].nunique() <= _MOST_BANDS:
                axes.fill_between(x, low, high, color=line_style["color"], alpha=0.1, lw=0)
        x = points["setting"].unique()
        if len(x) <= 8:
            axes.set_xticks(x)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(integer=axis != "temperature"))
        axes.set(xlabel=f"({letter}) {_AXES[axis]}", ylabel="AUROC (%)" if letter in "ac" else "")
        if points["value"].isna().all():
            explain_empty(axes, one_class_note(points))
    curves = {line.get_label(): line for axes in all_axes for line in axes.get_lines()}
    # About sixteen characters take an inch, and a line's sample takes as much room as nine.
    columns = int(16 * figure.get_figwidth() / (9 + max(map(len, map(str, curves)), default=0)))
    figure.legend(handles=curves.values(), loc="outside upper center", ncols=max(columns, 1))
    return figure


@figure(
    _correlation_caption,
    when=lambda metadata: has_labels(metadata) and metadata.correlated,
    position=70,
    paper=asks_about_aic,
)
def figure3(results: Results) -> "Figure":
    metadata = results.metadata
    series = {
        f"AIC and {metadata.title(name)}": results.rows("correlations", detector=name)
        for name in metadata.correlated
    }
    first = next(iter(series.values()))
    figure, [axes] = panels(1, 1, 0.8 + 0.34 * len(first))
    figure.set_figwidth(style.WIDTH)
    axes.axvspan(-0.35, 0.35, color=GREY, alpha=0.13, lw=0, label="The paper's claim: |r| < 0.35")
    axes.axvline(0, color=GREY, lw=0.8)
    dot_plot(axes, series, "r")
    for number, rows in enumerate(series.values()):
        for line, r in enumerate(rows["r"]):
            axes.annotate(
                "n/a" if pd.isna(r) else f"{r:+.2f}",
                (1, line),
                xycoords=axes.get_yaxis_transform(),
                # In font sizes, since long names narrow the axes but not the numbers.
                xytext=(4 * (number + 1), 0),
                textcoords="offset fontsize",
                ha="right",
                va="center",
                color=SERIES[number]["color"],
            )
    names = [
        textwrap.fill(results.pair_title(m, d), 44)
        for m, d in first[["model", "dataset"]].to_numpy()
    ]
    axes.set_yticks(range(len(first)), names)
    axes.set(xlim=(-1, 1), xticks=[-1, -0.5, 0, 0.5, 1], xlabel="Pearson's r")
    legend_above(figure, axes)
    return figure


@figure(
    lambda results: (
        "Uncertainty against AIC. Coupling raises the score of answers that lie low, "
        f"where the samples disagree. {results.swept_title()}"
    ),
    when=lambda metadata: has_labels(metadata) and metadata.correlated,
    position=90,
    paper=asks_about_aic,
)
def plane(results: Results) -> "Figure":
    metadata = results.metadata
    aic = str(metadata.named("aic"))
    wrong, scores = swept_scores(results, aic, *metadata.correlated)
    figure, all_axes = panels(len(metadata.correlated), 2, 2.7, sharey=True)
    for axes, detector in zip(all_axes, metadata.correlated, strict=True):
        for chosen, name, line_style in ((wrong, "Wrong", _WRONG), (~wrong, "Right", _RIGHT)):
            x, y = scores.loc[chosen, detector], 1 - scores.loc[chosen, aic]
            label = f"{name} ({chosen.sum()})"
            axes.plot(x, y, ls="", mew=0.7, alpha=0.75, label=label, **line_style)
        axes.set_xlabel(f"{metadata.title(detector)} (more uncertain to the right)")
    all_axes[0].set_ylabel("AIC (samples agree at the top)")
    legend_above(figure, all_axes[0])
    return figure
