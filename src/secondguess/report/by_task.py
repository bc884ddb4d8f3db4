"""These tables show means over each task's datasets."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from secondguess.report.registry import (
    table,
)
from secondguess.report.results import (
    METRICS,
    Results,
    label_title,
)
from secondguess.report.table import RANKS, Cell, Section, Table, ranked_cell
from secondguess.tasks.registry import TASKS


def model_task_columns(rows: pd.DataFrame) -> list[tuple[str, str]]:
    present = {*rows[["model", "task"]].itertuples(index=False, name=None)}
    tasks = sorted(TASKS, key=lambda task: TASKS[task].title)
    return [(m, task) for m in rows["model"].unique() for task in tasks if (m, task) in present]


def model_groups(columns: Sequence[tuple[str, str]]) -> list[tuple[str, int]]:
    return list(Counter(model for model, _ in columns).items())


def _label_note(results: Results) -> str:
    metadata = results.metadata
    used = dict.fromkeys(
        f"{label_title(metadata.labels_of(dataset)[0].name)} ({TASKS[task].title})"
        for dataset, task in metadata.tasks.items()
    )
    return f"Quality is by each dataset's first label: {', '.join(used)}."


def prr_by_task(results: Results, title: str, detectors: Sequence[str]) -> Table:
    metadata, rows = results.metadata, results.rows("task_metrics", metric="prr")
    rows = rows[rows["detector"].isin(detectors)]
    columns = model_task_columns(rows)
    frames = [rows[(rows["model"] == m) & (rows["task"] == task)] for m, task in columns]
    frames.append(rows[rows["task"] == "mean"])
    body = []
    for name in detectors:
        costs = results.costs(detector=name).mean()
        cost = "{decoded_tokens:.0f} / {model_passes:.0f} / {helper_inputs:.0f}".format(**costs)
        cells = (ranked_cell(metadata, column, name) for column in frames)
        body.append([Cell(metadata.title(name)), *cells, Cell(cost)])
    caption = (
        "PRR in percent, rejecting up to half of the answers: the mean over each task's datasets, "
        f"with 95% intervals. {RANKS} † cannot be told from the study's best. "
        f"{_label_note(results)} Cost is per question: decoded tokens / further passes of the "
        "model / texts or pairs that helper models read."
    )
    header = ["Detector", *(TASKS[task].title for _, task in columns), "Mean", "Cost"]
    groups = [(metadata.short(model), span) for model, span in model_groups(columns)]
    return Table(title, caption, header, [Section("", body)], [*groups, ("", 2)])


@table(position=70, folded="Every metric, by task")
def other_metrics(results: Results) -> list[Table]:
    metadata, sections = results.metadata, []
    for model, task in model_task_columns(results.rows("task_metrics")):
        columns = [results.rows("task_metrics", model=model, task=task, metric=m) for m in METRICS]
        rows = [
            [
                Cell(d.title),
                *(replace(ranked_cell(metadata, c, d.name), rank=None) for c in columns),
            ]
            for d in metadata.detectors
        ]
        sections.append(Section(f"{metadata.short(model)}, {TASKS[task].title}", rows))
    caption = (
        "In percent: means over a task's datasets, with 95% intervals. † cannot be told from the "
        "best. Lower is better for the area under the risk-coverage curve and for ECE, which is "
        "after isotonic calibration on other questions. Guessing has a PR-AUC of the share of "
        f"wrong answers. {_label_note(results)}"
    )
    return [Table("Every metric", caption, ["Detector", *METRICS.values()], sections)]
