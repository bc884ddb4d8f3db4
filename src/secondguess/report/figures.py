"""The figures."""

import textwrap
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from secondguess.report import style
from secondguess.report.costs import cost
from secondguess.report.curves import reliability, risk
from secondguess.report.results import CHANCE, METRICS, Results, dataset_title, label_title, percent
from secondguess.report.style import BLUE, GREY, ORANGE, SERIES, explain_empty, legend_above, panels

_AXES = {
    "samples": "Number of samples",
    "layers": "Layer",
    "temperature": "Temperature",
    "top_k": "Top-k",
}
_SWEPT = {"aic": "AIC", "ppl-aic": "PPL-AIC", "energy-aic": "Energy-AIC"}


def _dots(axes: Axes, series: dict[str, pd.DataFrame], value: str, scale: float = 1) -> None:
    """A line of the plot for each row, and in it a dot with its interval for each series."""
    drawn = [entry for entry in zip(series.items(), cycle(SERIES)) if len(entry[0][1])]
    for number, ((name, rows), look) in enumerate(drawn):
        lines = np.arange(len(rows)) + 0.6 * ((number + 0.5) / len(drawn) - 0.5)
        axes.hlines(lines, scale * rows["low"], scale * rows["high"], color=look["color"], lw=0.9)
        axes.plot(scale * rows[value], lines, label=name, **{**look, "linestyle": ""})
        axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(axis="y", visible=False)


def _one_class(rows: pd.DataFrame, metric: str = "auroc") -> str:
    return f"No {METRICS[metric]}: {rows['n_wrong'].iloc[0]} wrong of {rows['n'].iloc[0]}"


def _by_detector(results: Results, metric: str) -> Figure:
    outline, count = results.outline, len(results.outline.detectors)
    # With many detectors, panels are narrow and tall, so that the figure still fits a page.
    height, columns = (0.7 + 0.16 * count, 3) if count <= 24 else (0.6 + 0.115 * count, 4)
    figure, all_axes = panels(len(outline.places), columns, height, sharex=True, sharey=True)
    for axes, (model, dataset) in zip(all_axes, outline.places, strict=True):
        rows = results.rows("metrics", model=model, dataset=dataset, metric=metric)
        series = {label_title(x.name): rows[rows["label"] == x.name] for x in outline.labels}
        _dots(axes, series, "value", 100)
        axes.axvline(100 * CHANCE[metric], color=GREY, lw=0.8)
        axes.set_yticks(range(count), [d.title for d in outline.detectors])
        name = textwrap.fill(outline.short(model), 28 if columns == 3 else 16)
        axes.set_title(f"{name}\n{dataset_title(dataset)}")
        axes.tick_params(labelbottom=True)
        if rows["value"].isna().all():
            explain_empty(axes, _one_class(rows, metric))
    figure.supxlabel(f"{METRICS[metric]} (%)", fontsize=8)
    legend_above(figure, *all_axes)
    return figure


def auroc(results: Results) -> Figure:
    return _by_detector(results, "auroc")


def prr(results: Results) -> Figure:
    return _by_detector(results, "prr")


def figure2(results: Results) -> Figure:
    swept = results.outline.axes
    figure, all_axes = panels(len(swept), 2, 2.2, sharey=True)
    for letter, axes, axis in zip("abcd", all_axes, swept, strict=False):
        for (detector, title), look in zip(_SWEPT.items(), SERIES, strict=False):
            rows = results.rows("sweep_metrics", axis=axis, detector=detector).sort_values(
                "setting"
            )
            x = rows["setting"]
            axes.plot(x, 100 * rows["value"], label=title, markevery=1 + len(x) // 12, **look)
            axes.fill_between(
                x, 100 * rows["low"], 100 * rows["high"], color=look["color"], alpha=0.1, lw=0
            )
        if len(x) <= 8:
            axes.set_xticks(x)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(integer=axis != "temperature"))
        axes.set(xlabel=f"({letter}) {_AXES[axis]}", ylabel="AUROC (%)" if letter in "ac" else "")
        if rows["value"].isna().all():
            explain_empty(axes, _one_class(rows))
    legend_above(figure, all_axes[0])
    return figure


def figure3(results: Results) -> Figure:
    outline = results.outline
    series = {
        f"AIC and {outline.title(name)}": results.rows("correlations", detector=name)
        for name in outline.correlated
    }
    first = next(iter(series.values()))
    figure, [axes] = panels(1, 1, 0.8 + 0.34 * len(first))
    figure.set_figwidth(style.WIDTH)
    axes.axvspan(-0.35, 0.35, color=GREY, alpha=0.13, lw=0, label="The paper's claim: |r| < 0.35")
    axes.axvline(0, color=GREY, lw=0.8)
    _dots(axes, series, "r")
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
        textwrap.fill(results.place(m, d), 44) for m, d in first[["model", "dataset"]].to_numpy()
    ]
    axes.set_yticks(range(len(first)), names)
    axes.set(xlim=(-1, 1), xticks=[-1, -0.5, 0, 0.5, 1], xlabel="Pearson's r")
    legend_above(figure, axes)
    return figure


def _shown(results: Results, *detectors: str) -> tuple[pd.Series, pd.DataFrame]:
    """Which answers are wrong, and their scores, for the model, dataset and label of the sweeps."""
    model, dataset, label = results.outline.swept
    wrong = results.rows("labels", model=model, dataset=dataset, label=label).set_index("id")[
        "wrong"
    ]
    scores = results.rows("scores", model=model, dataset=dataset)
    wide = scores.pivot(index="id", columns="detector", values="score")
    return wrong, wide.loc[wrong.index, list(detectors)]


def _roc(axes: Axes, score: pd.Series, wrong: pd.Series, knee: pd.Series) -> None:
    axes.set(xlabel="Share of right answers flagged", ylabel="Share of wrong answers flagged")
    if wrong.nunique() < 2:
        explain_empty(axes, f"No ROC curve: {wrong.sum()} wrong of {len(wrong)}")
        return
    counts = pd.crosstab(score, wrong)[::-1]
    rates = (counts.cumsum() / counts.sum()).to_numpy()
    axes.plot([0, *rates[:, 0]], [0, *rates[:, 1]], color=BLUE)
    axes.plot([0, 1], [0, 1], color=GREY, lw=0.8, ls=":")
    if pd.notna(knee["threshold"]):
        axes.plot(knee["false_alarms"], knee["recall"], "s", color=ORANGE, ms=5)
        axes.set_title(
            f"Precision {percent(knee['precision'])}%, recall {percent(knee['recall'])}%"
        )


def threshold(results: Results) -> Figure:
    outline = results.outline
    model, dataset, label = outline.swept
    place = {"model": model, "dataset": dataset, "detector": outline.featured}
    knee = results.row("thresholds", **place, **({"label": label} if label else {}))
    figure, (cdf, *roc) = panels(2 if label else 1, 2, 2.6)
    score = results.rows("scores", **place)["score"].fillna(np.inf)
    if label:
        wrong, scores = _shown(results, outline.featured)
        score = scores[outline.featured].fillna(np.inf)
        _roc(roc[0], score, wrong, knee)

    finite = np.sort(score[np.isfinite(score)])
    cdf.step(finite, np.arange(1, len(finite) + 1) / len(score), where="post", color=BLUE)
    cdf.set(
        xlabel=outline.title(outline.featured),
        ylabel="Share of answers at or below",
        ylim=(0, 1.03),
    )
    if pd.isna(knee["threshold"]):
        cdf.set_title("No knee: fewer than three distinct scores")
        return figure
    cdf.axvline(knee["threshold"], color=ORANGE, ls="--", lw=0.9)
    cdf.plot(knee["threshold"], knee["coverage"], "s", color=ORANGE, ms=5)
    cdf.set_title(f"Knee at {knee['threshold']:.3g}: coverage {percent(knee['coverage'])}%")
    return figure


def plane(results: Results) -> Figure:
    outline = results.outline
    aic = str(outline.named("aic"))
    wrong, scores = _shown(results, aic, *outline.correlated)
    figure, all_axes = panels(len(outline.correlated), 2, 2.7, sharey=True)
    for axes, detector in zip(all_axes, outline.correlated, strict=True):
        for chosen, name, look in (
            (wrong, "Wrong", {"marker": "x", "color": ORANGE}),
            (~wrong, "Right", {"marker": "o", "color": BLUE, "fillstyle": "none"}),
        ):
            x, y = scores.loc[chosen, detector], 1 - scores.loc[chosen, aic]
            axes.plot(x, y, ls="", mew=0.7, alpha=0.75, label=f"{name} ({chosen.sum()})", **look)  # type: ignore[arg-type]
        axes.set_xlabel(f"{outline.title(detector)} (more uncertain to the right)")
    all_axes[0].set_ylabel("AIC (samples agree at the top)")
    legend_above(figure, all_axes[0])
    return figure


FIGURES = {
    f.__name__: f for f in (auroc, prr, cost, risk, reliability, figure2, figure3, threshold, plane)
}


def render(results: Results, name: str, pdf: str, png: str) -> None:
    with style.styled():
        style.save(FIGURES[name](results), pdf, png)
