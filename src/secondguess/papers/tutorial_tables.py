"""These tables are the tutorial's (Panov, 2025), with our numbers and as published."""

import pandas as pd

from secondguess.config.metadata import StudyMetadata
from secondguess.report.by_task import model_groups, model_task_columns, prr_by_task
from secondguess.report.registry import (
    has_labels,
    table,
    uses_benchmarks,
)
from secondguess.report.results import (
    Results,
    percent,
)
from secondguess.report.table import Cell, Section, Table
from secondguess.tasks.registry import TASKS

_TITLES = {1: "Probability and consistency", 2: "Introspection"}
_TRANSFERS = {
    "domains": "PR-AUC of claims. The detectors were trained on English biographies",
    "languages": "PR-AUC of claims. The detectors were trained on English biographies",
    "tasks": "PRR of answers. The detectors were trained on QA",
}


def _follows_tutorial(metadata: StudyMetadata) -> bool:
    has_its_detectors = bool(metadata.named("cocoa") or metadata.named("rauq"))
    return has_labels(metadata) and (metadata.metric == "prr" or has_its_detectors)


@table(when=_follows_tutorial, position=10, paper=uses_benchmarks)
def tutorial(results: Results) -> list[Table]:
    metadata, tables = results.metadata, []
    first = {detector.method: detector.name for detector in reversed(metadata.detectors)}
    for number, title in _TITLES.items():
        methods = results.rows("tutorial_prr", table=number)["detector"].unique()
        if names := [first[method] for method in methods if method in first]:
            tables.append(prr_by_task(results, f"{title} (the tutorial's table {number})", names))
    means = results.rows("task_metrics", metric="prr", task="mean")
    ordered = means.sort_values("value", ascending=False, kind="stable")["detector"]
    return [*tables, prr_by_task(results, "Every detector by task", list(ordered))]


def _body(rows: pd.DataFrame, value: str) -> list[Section]:
    """Return a row of published values for each detector, with a mark if they are in doubt."""
    body = []
    for name, values in rows.groupby("detector", sort=False):
        marks = "?" if "doubt" in values and values["doubt"].notna().any() else ""
        body.append([Cell(str(name), marks=marks), *(Cell(percent(v)) for v in values[value])])
    return [Section("", body)]


def _published_prr(rows: pd.DataFrame, number: int) -> Table:
    columns = model_task_columns(rows)
    doubts = "".join(f" ? marks a doubt: {doubt}." for doubt in rows["doubt"].dropna().unique())
    return Table(
        f"The tutorial's table {number} as published, not reproduced here",
        "PRR in percent as published by Panov (2025). The tutorial names neither its datasets, its "
        f"quality measures nor its cap on rejection, so ours do not stand beside these.{doubts}",
        ["Detector", *(TASKS[task].title for _, task in columns), "Mean"],
        _body(rows, "prr"),
        [*model_groups(columns), ("", 1)],
    )


@table(
    when=_follows_tutorial,
    position=180,
    folded="The tutorial's published numbers",
    paper=uses_benchmarks,
    first_seed=False,
)
def tutorial_published(results: Results) -> list[Table]:
    return [_published_prr(results.rows("tutorial_prr", table=n), n) for n in _TITLES]


@table(
    when=lambda metadata: metadata.transfers,
    position=64,
    folded="The tutorial's published numbers for trained detectors",
    paper=uses_benchmarks,
    first_seed=False,
)
def transfer_published(results: Results) -> list[Table]:
    tables = []
    for name, about in _TRANSFERS.items():
        rows = results.rows("tutorial_transfer", table=name)
        title = f"The tutorial's table across {name} as published, not reproduced here"
        caption = f"{about}. In percent, as published by Panov (2025), for other models and data."
        columns = ["Detector", *rows["dataset"].unique()]
        tables.append(Table(title, caption, columns, _body(rows, "value")))
    return tables
