"""The risk-coverage curves and the reliability diagrams."""

import textwrap

from matplotlib.figure import Figure

from secondguess.report.results import NORMALISERS, Results, dataset_title, label_title, percent
from secondguess.report.style import BLUE, GREY, SERIES, legend_above, panels


def risk(results: Results) -> Figure:
    outline = results.outline
    figure, all_axes = panels(len(outline.places), 3, 2.1, sharex=True)
    shown = [*dict.fromkeys(d for model in outline.models for d in results.highlighted(model))]
    for axes, (model, dataset) in zip(all_axes, outline.places, strict=True):
        for detector in results.highlighted(model):
            rows = results.rows("risk_coverage", model=model, dataset=dataset, detector=detector)
            x, low, high, y = (100 * rows[c] for c in ("coverage", "low", "high", "risk"))
            look = SERIES[shown.index(detector) % len(SERIES)]
            axes.plot(x, y, label=outline.title(detector), markevery=3, **look)
            axes.fill_between(x, low, high, color=look["color"], alpha=0.12, lw=0)
        axes.plot(x, 100 * rows["oracle"], color=GREY, lw=0.9, label="Best possible")
        axes.axhline(y.iloc[-1], color=GREY, lw=0.9, ls=":", label="Guessing")
        label = label_title(rows["label"].iloc[0])
        axes.set_title(
            f"{textwrap.fill(outline.short(model), 28)}\n{dataset_title(dataset)}, {label}"
        )
        axes.tick_params(labelbottom=True)
    figure.supxlabel("Coverage: answers kept (%)", fontsize=8)
    figure.supylabel("Risk: 1 - mean quality (%)", fontsize=8)
    legend_above(figure, *all_axes)
    return figure


def reliability(results: Results) -> Figure:
    model, dataset, _ = results.outline.swept
    place = {"model": model, "dataset": dataset, "detector": results.highlighted(model)[0]}
    figure, all_axes = panels(len(NORMALISERS), 4, 1.9, sharex=True, sharey=True)
    for axes, (name, title) in zip(all_axes, NORMALISERS.items(), strict=True):
        rows = results.rows("reliability", normaliser=name, **place)
        ece = results.row("calibration", normaliser=name, **place)["ece"]  # the first label's
        axes.plot([0, 1], [0, 1], color=GREY, lw=0.8, ls=":")
        areas = 300 * rows["n"] / rows["n"].sum()
        axes.scatter(
            rows["confidence"], rows["quality"], areas, BLUE, alpha=0.7, lw=0, clip_on=False
        )
        axes.set(title=f"{title}: ECE {percent(ece)}%", xlabel="Confidence", aspect=1)
    all_axes[0].set_ylabel("Mean quality")
    return figure
