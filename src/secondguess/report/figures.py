"""These figures show each detector's metrics, and the label-free threshold."""

import textwrap
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from secondguess.report.estimates import final_file
from secondguess.report.registry import (
    figure,
    has_labels,
)
from secondguess.report.results import (
    METRICS,
    Results,
    dataset_title,
    guessing,
    label_title,
    percent,
)
from secondguess.report.style import BLUE, GREY, ORANGE, SERIES, explain_empty, legend_above, panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def dot_plot(axes: "Axes", series: dict[str, pd.DataFrame], value: str, scale: float = 1) -> None:
    """Draw each series' values as dots with intervals, on one line of the plot for each row."""
    drawn = [entry for entry in zip(series.items(), cycle(SERIES)) if len(entry[0][1])]
    for number, ((name, rows), line_style) in enumerate(drawn):
        lines = np.arange(len(rows)) + 0.6 * ((number + 0.5) / len(drawn) - 0.5)
        axes.hlines(
            lines, scale * rows["low"], scale * rows["high"], color=line_style["color"], lw=0.9
        )
        axes.plot(scale * rows[value], lines, label=name, **{**line_style, "linestyle": ""})
        axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(axis="y", visible=False)


def one_class_note(rows: pd.DataFrame, metric: str = "auroc") -> str:
    return f"No {METRICS[metric]}: {rows['n_wrong'].iloc[0]} wrong of {rows['n'].iloc[0]}"


def _by_detector(results: Results, metric: str) -> "Figure":
    metadata, count = results.metadata, len(results.metadata.with_chosen)
    file = final_file(metadata, "metrics")
    # With many detectors, panels are narrow and tall, so that the figure still fits a page.
    height, columns = (0.7 + 0.16 * count, 3) if count <= 24 else (0.6 + 0.115 * count, 4)
    figure, all_axes = panels(len(metadata.places), columns, height, sharex=True, sharey=True)
    for axes, (model, dataset) in zip(all_axes, metadata.places, strict=True):
        rows = results.rows(file, model=model, dataset=dataset, metric=metric)
        series = {label_title(x.name): rows[rows["label"] == x.name] for x in metadata.labels}
        dot_plot(axes, series, "value", 100)
        axes.axvline(100 * guessing(metric), color=GREY, lw=0.8)
        axes.set_yticks(range(count), [d.title for d in metadata.with_chosen])
        name = textwrap.fill(metadata.short(model), 28 if columns == 3 else 16)
        axes.set_title(f"{name}\n{dataset_title(dataset)}")
        axes.tick_params(labelbottom=True)
        if rows["value"].isna().all():
            explain_empty(axes, one_class_note(rows, metric))
    figure.supxlabel(f"{METRICS[metric]} (%)", fontsize=8)
    legend_above(figure, *all_axes)
    return figure


def _caption(results: Results, metric: str) -> str:
    seeds = len(results.metadata.seeds)
    mean = f" It is the mean over {seeds} seeds." if seeds > 1 else ""
    return (
        f"Each detector's {METRICS[metric]} with its 95% interval, by label.{mean} The line at "
        f"{100 * guessing(metric):g} is chance."
    )


@figure(lambda results: _caption(results, "auroc"), position=10, first_seed=False)
def auroc(results: Results) -> "Figure":
    return _by_detector(results, "auroc")


@figure(lambda results: _caption(results, "prr"), position=20, first_seed=False)
def prr(results: Results) -> "Figure":
    return _by_detector(results, "prr")


def swept_scores(results: Results, *detectors: str) -> tuple[pd.Series, pd.DataFrame]:
    """Return which answers are wrong, and their scores, for the swept model, dataset and label."""
    model, dataset, label = results.metadata.swept
    labels = results.counted(model=model, dataset=dataset, label=label).set_index("id")
    scores = results.rows("scores", model=model, dataset=dataset)
    wide = scores.pivot(index="id", columns="detector", values="score")
    return labels["wrong"], wide.loc[labels.index, list(detectors)]


def _roc(axes: "Axes", score: pd.Series, wrong: pd.Series, knee: pd.Series) -> None:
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


def _threshold_caption(results: Results) -> str:
    model, dataset, label = results.metadata.swept
    start = "The label-free threshold on the CDF"
    title = results.metadata.title(results.chosen(model))
    if label:
        return f"{start} and on the ROC curve of {title}. {results.swept_title()}"
    return f"{start} of {title}. {results.pair_title(model, dataset)}."


@figure(_threshold_caption, when=lambda m: has_labels(m) or m.unlabelled, position=80)
def threshold(results: Results) -> "Figure":
    from secondguess.evaluation.pairs import unlabelled_scores

    metadata = results.metadata
    model, dataset, label = metadata.swept
    detector = results.chosen(model)
    wanted = {"model": model, "dataset": dataset, "detector": detector}
    knee = results.row("thresholds", **wanted, **({"label": label} if label else {}))
    figure, (cdf, *roc) = panels(2 if label else 1, 2, 2.6)
    if label:
        wrong, scores = swept_scores(results, detector)
        score = scores[detector].fillna(np.inf)
        _roc(roc[0], score, wrong, knee)
    else:
        scores = results.rows("scores", **wanted)
        scores = unlabelled_scores(metadata, scores, results.rows("answer_stats"))
        score = scores["score"].fillna(np.inf)

    finite = np.sort(score[np.isfinite(score)])
    cdf.step(finite, np.arange(1, len(finite) + 1) / len(score), where="post", color=BLUE)
    cdf.set(xlabel=metadata.title(detector), ylabel="Share of answers at or below", ylim=(0, 1.03))
    if pd.isna(knee["threshold"]):
        cdf.set_title("No knee: fewer than three distinct scores")
        return figure
    cdf.axvline(knee["threshold"], color=ORANGE, ls="--", lw=0.9)
    cdf.plot(knee["threshold"], knee["coverage"], "s", color=ORANGE, ms=5)
    cdf.set_title(f"Knee at {knee['threshold']:.3g}: coverage {percent(knee['coverage'])}%")
    return figure
