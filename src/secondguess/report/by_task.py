"""Means over each task's datasets: the tutorial's PRR tables, and the other metrics."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from secondguess.report.results import METRICS, Results, label_title, percent
from secondguess.report.table import RANKS, Cell, Section, Table, ranked_cell

_TASKS = {"qa": "QA", "summarisation": "Summary", "translation": "Translation"}
_TITLES = {1: "Probability and consistency", 2: "Introspection"}
_COST = (
    "Cost is per question: decoded tokens / further passes of the model / texts or pairs that "
    "helper models read."
)


def _columns(rows: pd.DataFrame) -> list[tuple[str, str]]:
    present = {*rows[["model", "task"]].itertuples(index=False, name=None)}
    return [(m, task) for m in rows["model"].unique() for task in _TASKS if (m, task) in present]


def _groups(columns: Sequence[tuple[str, str]]) -> list[tuple[str, int]]:
    models = [model for model, _ in columns]
    return [(model, models.count(model)) for model in dict.fromkeys(models)]


def _labels(results: Results) -> str:
    outline = results.outline
    used = dict.fromkeys(
        f"{label_title(outline.labels_of(dataset)[0].name)} ({_TASKS[task]})"
        for dataset, task in outline.tasks.items()
    )
    return f"Quality is by each dataset's first label: {', '.join(used)}."


def _ours(results: Results, title: str, detectors: Sequence[str]) -> Table:
    outline, rows = results.outline, results.rows("task_metrics", metric="prr")
    rows = rows[rows["detector"].isin(detectors)]
    columns = _columns(rows)
    found = [rows[(rows["model"] == m) & (rows["task"] == task)] for m, task in columns]
    found.append(rows[rows["task"] == "mean"])
    body = []
    for name in detectors:
        costs = results.costs(detector=name).mean()
        cost = "{decoded_tokens:.0f} / {model_passes:.0f} / {helper_inputs:.0f}".format(**costs)
        cells = (ranked_cell(outline, column, name) for column in found)
        body.append([Cell(outline.title(name)), *cells, Cell(cost)])
    caption = (
        "PRR in percent, rejecting up to half of the answers: the mean over each task's datasets, "
        f"with 95% intervals. {RANKS} † cannot be told from the study's best. {_labels(results)} "
        f"{_COST}"
    )
    header = ["Detector", *(_TASKS[task] for _, task in columns), "Mean", "Cost"]
    groups = [(outline.short(model), span) for model, span in _groups(columns)]
    return Table(title, caption, header, [Section("", body)], [*groups, ("", 2)])


def _published(rows: pd.DataFrame, number: int) -> Table:
    columns = _columns(rows)
    body = [
        [
            Cell(str(name), marks="?" if own["doubt"].notna().any() else ""),
            *map(Cell, map(percent, own["prr"])),
        ]
        for name, own in rows.groupby("detector", sort=False)
    ]
    doubts = "".join(f" ? marks a doubt: {doubt}." for doubt in rows["doubt"].dropna().unique())
    return Table(
        f"The tutorial's table {number} as published, not reproduced here",
        "PRR in percent as published by Panov (2025). The tutorial names neither its datasets, its "
        f"quality measures nor its cap on rejection, so ours do not stand beside these.{doubts}",
        ["Detector", *(_TASKS[task] for _, task in columns), "Mean"],
        [Section("", body)],
        [*_groups(columns), ("", 1)],
    )


def tutorial(results: Results) -> list[Table]:
    outline, tables = results.outline, []
    first = {detector.method: detector.name for detector in reversed(outline.detectors)}
    for number, title in _TITLES.items():
        methods = results.rows("tutorial_prr", table=number)["detector"].unique()
        if names := [first[method] for method in methods if method in first]:
            tables.append(_ours(results, f"{title} (the tutorial's table {number})", names))
    means = results.rows("task_metrics", metric="prr", task="mean")
    ordered = means.sort_values("value", ascending=False, kind="stable")["detector"]
    return [*tables, _ours(results, "Every detector by task", list(ordered))]


def tutorial_published(results: Results) -> list[Table]:
    return [_published(results.rows("tutorial_prr", table=n), n) for n in _TITLES]


def other_metrics(results: Results) -> list[Table]:
    outline, sections = results.outline, []
    for model, task in _columns(results.rows("task_metrics")):
        columns = [results.rows("task_metrics", model=model, task=task, metric=m) for m in METRICS]
        rows = [
            [Cell(d.title), *(replace(ranked_cell(outline, c, d.name), rank=None) for c in columns)]
            for d in outline.detectors
        ]
        sections.append(Section(f"{outline.short(model)}, {_TASKS[task]}", rows))
    caption = (
        "In percent: means over a task's datasets, with 95% intervals. † cannot be told from the "
        "best. Lower is better for the area under the risk-coverage curve and for ECE, which is "
        "after isotonic calibration on other questions. Guessing has a PR-AUC of the share of "
        f"wrong answers. {_labels(results)}"
    )
    return [Table("Every metric", caption, ["Detector", *METRICS.values()], sections)]
