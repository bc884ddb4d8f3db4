"""These figures are the risk-coverage curves and the reliability diagrams."""

import textwrap
from typing import TYPE_CHECKING

import pandas as pd

from secondguess.report.registry import (
    figure,
)
from secondguess.report.results import NORMALISERS, Results, dataset_title, label_title, percent
from secondguess.report.style import BLUE, GREY, SERIES, explain_empty, legend_above, panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@figure(
    "Risk against coverage for the detector of each model's verdict and MSP, with 95% intervals.",
    position=40,
)
def risk(results: Results) -> "Figure":
    metadata = results.metadata
    figure, all_axes = panels(len(metadata.places), 3, 2.1, sharex=True)
    shown = [*dict.fromkeys(d for model in metadata.models for d in results.highlighted(model))]
    for axes, (model, dataset) in zip(all_axes, metadata.places, strict=True):
        for detector in results.highlighted(model):
            rows = results.rows("risk_coverage", model=model, dataset=dataset, detector=detector)
            x, low, high, y = (100 * rows[c] for c in ("coverage", "low", "high", "risk"))
            line_style = SERIES[shown.index(detector) % len(SERIES)]
            axes.plot(x, y, label=metadata.title(detector), markevery=3, **line_style)
            axes.fill_between(x, low, high, color=line_style["color"], alpha=0.12, lw=0)
        axes.plot(x, 100 * rows["oracle"], color=GREY, lw=0.9, label="Best possible")
        axes.axhline(y.iloc[-1], color=GREY, lw=0.9, ls=":", label="Guessing")
        label = label_title(rows["label"].iloc[0])
        axes.set_title(
            f"{textwrap.fill(metadata.short(model), 28)}\n{dataset_title(dataset)}, {label}"
        )
        axes.tick_params(labelbottom=True)
    figure.supxlabel("Coverage: answers kept (%)", fontsize=8)
    figure.supylabel("Risk: 1 - mean quality (%)", fontsize=8)
    legend_above(figure, *all_axes)
    return figure


def _reliability_caption(results: Results) -> str:
    model, dataset, _ = results.metadata.swept
    label = label_title(results.metadata.labels_of(dataset)[0].name)
    title = results.metadata.title(results.chosen(model))
    return (
        f"Reliability of the confidence from {title} under each normaliser, fitted on other "
        f"questions. {results.pair_title(model, dataset)}, {label} labels. A dot's area is its "
        "share of the answers."
    )


@figure(_reliability_caption, position=50)
def reliability(results: Results) -> "Figure":
    model, dataset, _ = results.metadata.swept
    wanted = {"model": model, "dataset": dataset, "detector": results.chosen(model)}
    figure, all_axes = panels(len(NORMALISERS), 4, 1.9, sharex=True, sharey=True)
    for axes, (name, title) in zip(all_axes, NORMALISERS.items(), strict=True):
        rows = results.rows("reliability", normaliser=name, **wanted)
        ece = results.row("calibration", normaliser=name, **wanted)["ece"]  # the first label's
        axes.plot([0, 1], [0, 1], color=GREY, lw=0.8, ls=":")
        axes.set(title=title, xlabel="Confidence", aspect=1)
        if pd.isna(ece):
            explain_empty(axes, "Too few answers")
            continue
        areas = 300 * rows["n"] / rows["n"].sum()
        axes.scatter(
            rows["confidence"], rows["quality"], areas, BLUE, alpha=0.7, lw=0, clip_on=False
        )
        axes.set_title(f"{title}: ECE {percent(ece)}%")
    all_axes[0].set_ylabel("Mean quality")
    return figure
