"""Published numbers: beside ours for a model that the study ran, and otherwise apart."""

import pandas as pd

from secondguess.report.results import Results, dataset_title, label_title, percent
from secondguess.report.table import Cell, Section, Table

_TITLES = {"eigenscore": "EigenScore", "energy": "Energy", "energy-aic": "Energy-AIC"}


def _cell(row: pd.Series) -> Cell:
    doubt = "?" if pd.notna(row["doubt"]) else ""
    if pd.isna(row["value"]):
        return Cell(percent(row["published"]), marks=doubt)
    outside = "" if row["in_interval"] else "*"
    ours = f"{percent(row['value'])} ({percent(row['difference'], '+')})"
    return Cell(percent(row["published"]), marks=doubt + outside, note=ours)


def _table(rows: pd.DataFrame, number: int, title: str, caption: str) -> Table:
    outer, inner = ("dataset", "label") if number == 3 else ("label", "threshold")
    places = rows[[outer, inner]].drop_duplicates()
    sections = []
    for model, own in rows.groupby("model", sort=False):
        body = [
            [
                Cell(_TITLES.get(str(name), str(name).upper())),
                *(_cell(r) for _, r in cells.iterrows()),
            ]
            for name, cells in own.groupby("detector", sort=False)
        ]
        sections.append(Section(f"{model}{' on NQ' if number == 4 else ''}", body))
    doubts = rows["doubt"].dropna().unique()
    if len(doubts):
        caption += f" ? marks a doubtful cell: {'; '.join(doubts)}."
    groups = places.groupby(outer, sort=False).size()
    return Table(
        title,
        caption,
        ["Detector", *(label_title(str(name)) for name in places[inner])],
        sections,
        [(label_title(dataset_title(str(name))), span) for name, span in groups.items()],
    )


def published(results: Results) -> list[Table]:
    departures = results.outline.departures
    differs = (
        f" This study differs from the paper's: {', '.join(departures)}." if departures else ""
    )
    tables = []
    for number in (3, 4):
        rows = results.rows("published", table=number)
        ran = rows.groupby("model")["value"].transform("count") > 0
        if ran.any():
            caption = (
                "AUROC in percent as published by Li et al. (2026), then ours and the difference. "
                f"* marks a published value outside our 95% interval.{differs}"
            )
            tables.append(
                _table(rows[ran], number, f"Published Table {number} beside ours", caption)
            )
        if not ran.all():
            caption = (
                "AUROC in percent as published by Li et al. (2026). This study did not run these "
                "models on these data, so none of its numbers reproduces them."
            )
            title = f"Published Table {number}, not reproduced here"
            tables.append(_table(rows[~ran], number, title, caption))
    return tables
