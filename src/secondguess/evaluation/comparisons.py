"""The study's metrics, which differences between detectors hold, and each model's ranking."""

from collections.abc import Callable, Iterable
from itertools import product

import pandas as pd

from secondguess.evaluation.bootstrap import Estimate, holm, mean, tied_with_best
from secondguess.evaluation.cells import LOWER_IS_BETTER, METRICS, Cell
from secondguess.outline import Outline

_METRICS = "model dataset detector label metric value low high n n_wrong n_undefined tied_with_best"
_MEANS = ["detector", "value", "low", "high", "tied_with_best", "metric"]
_COMPARISONS = (
    "model dataset label metric detector baseline difference low high p_value p_raw family"
)


def _contest(
    outline: Outline, metric: str, estimate_of: Callable[[str], Estimate]
) -> dict[str, dict[str, float]]:
    """Each detector's value, its interval, and whether it cannot be told from the best."""
    estimates = {detector.name: estimate_of(detector.name) for detector in outline.detectors}
    ranked = {d.name: estimates[d.name] for d in outline.ranked}
    merits = [-e if metric in LOWER_IS_BETTER else e for e in ranked.values()]
    tied = dict(zip(ranked, tied_with_best(merits), strict=True))
    return {
        name: estimate.columns() | {"tied_with_best": tied.get(name, False)}
        for name, estimate in estimates.items()
    }


def _metric_rows(
    outline: Outline, metric: str, cell: Cell, label: str
) -> Iterable[dict[str, object]]:
    contest = _contest(outline, metric, lambda name: cell.estimate(metric, name, label))
    for name, columns in contest.items():
        own, tied = cell.scored_by(name), columns.pop("tied_with_best")
        yield (
            {"model": cell.model, "dataset": cell.dataset, "detector": name, "label": label}
            | {"metric": metric, **columns}
            | {"n": len(own.wrong), "n_wrong": int(own.wrong[label].sum())}
            | {"n_undefined": int(own.scores[name].isna().sum()), "tied_with_best": tied}
        )


def metrics_frame(outline: Outline, found: list[Cell]) -> pd.DataFrame:
    return pd.DataFrame(
        row
        for metric, cell in product(METRICS, found)
        for label in cell.labels
        for row in _metric_rows(outline, metric, cell, label)
    ).reindex(columns=_METRICS.split())


def _families(outline: Outline) -> dict[str, list[tuple[str, str]]]:
    msp = outline.named("msp")
    return {
        "coupling": [(d.name, d.base) for d in outline.detectors if d.base],
        "line": [(d.name, d.trended) for d in outline.detectors if d.trended],
        "msp": [
            (d.name, msp)
            for d in outline.detectors
            if msp and msp not in (d.name, d.base, d.trended)
        ],
    }


def comparisons_frame(outline: Outline, found: list[Cell]) -> pd.DataFrame:
    """`p_value` has Holm's correction within a model, dataset, label, metric and family."""
    rows = []
    for metric, cell in product(METRICS, found):
        for label, (family, pairs) in product(cell.labels, _families(outline).items()):
            gaps = [
                cell.estimate(metric, detector, label)
                - cell.scored_by(detector).estimate(metric, baseline, label)
                for detector, baseline in pairs
            ]
            place, adjusted = (cell.model, cell.dataset, label), holm([g.p_value for g in gaps])
            for pair, gap, p in zip(pairs, gaps, adjusted, strict=True):
                rows.append(
                    (*place, metric, *pair, gap.value, *gap.interval, p, gap.p_value, family)
                )
    return pd.DataFrame(rows, columns=_COMPARISONS.split())


def _means(
    outline: Outline, metric: str, groups: list[list[tuple[Cell, str]]]
) -> list[dict[str, object]]:
    """Each detector's mean over groups, of its mean over a group's cells and labels."""

    def overall(name: str) -> Estimate:
        return mean(mean(c.estimate(metric, name, label) for c, label in group) for group in groups)

    contest = _contest(outline, metric, overall)
    return [{"detector": name, **columns, "metric": metric} for name, columns in contest.items()]


def ranking_frame(outline: Outline, found: list[Cell]) -> pd.DataFrame:
    """Each detector's mean over a model's datasets and labels, best first."""
    ranked, frames = [detector.name for detector in outline.ranked], []
    for model in outline.models:
        own = [(cell, label) for cell in found if cell.model == model for label in cell.labels]
        frame = pd.DataFrame(
            {"model": model} | row for row in _means(outline, outline.metric, [own])
        )
        frame = frame[frame["detector"].isin(ranked)]
        frames.append(frame.sort_values("value", ascending=False, kind="stable"))
    return pd.concat(frames or [pd.DataFrame(columns=["model", *_MEANS])])


def task_metrics_frame(outline: Outline, found: list[Cell]) -> pd.DataFrame:
    """Means over a task's datasets, each under its first label. The task `mean` averages those."""
    groups: dict[tuple[str, str], list[tuple[Cell, str]]] = {}
    for cell in found:
        groups.setdefault((cell.model, outline.tasks[cell.dataset]), []).append(
            (cell, cell.labels[0])
        )
    wanted = {place: [group] for place, group in groups.items()} | {
        ("", "mean"): [*groups.values()]
    }
    return pd.DataFrame(
        {"model": model, "task": task} | row
        for metric in METRICS
        for (model, task), own in wanted.items()
        for row in (_means(outline, metric, own) if own else [])
    ).reindex(columns=["model", "task", *_MEANS])
