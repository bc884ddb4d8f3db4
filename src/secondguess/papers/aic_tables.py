"""These tables are the AIC paper's: its published numbers, its Table 4 and its findings."""

from functools import partial

import pandas as pd

from secondguess.config.metadata import StudyMetadata
from secondguess.report.registry import (
    asks_about_aic,
    has_labels,
    mirrors_aic_paper,
    table,
)
from secondguess.report.results import (
    Results,
    dataset_title,
    label_title,
    percent,
)
from secondguess.report.table import RANKS, Cell, Section, Table, ranked_cell
from secondguess.tasks.registry import TASKS

_TITLES = {"eigenscore": "EigenScore", "energy": "Energy", "energy-aic": "Energy-AIC"}


def _cell(row: pd.Series) -> Cell:
    doubt = "?" if pd.notna(row["doubt"]) else ""
    if pd.isna(row["value"]):
        return Cell(percent(row["published"]), marks=doubt)
    outside = "" if row["in_interval"] else "*"
    ours = f"{percent(row['value'])} ({percent(row['difference'], '+')})"
    return Cell(percent(row["published"]), marks=doubt + outside, note=ours)


def _published_table(rows: pd.DataFrame, number: int, title: str, caption: str) -> Table:
    outer, inner = ("dataset", "label") if number == 3 else ("label", "threshold")
    settings = rows[[outer, inner]].drop_duplicates()
    sections = []
    for model, of_model in rows.groupby("model", sort=False):
        body = [
            [Cell(_TITLES.get(str(name), str(name).upper()))]
            + [_cell(r) for _, r in cells.iterrows()]
            for name, cells in of_model.groupby("detector", sort=False)
        ]
        sections.append(Section(f"{model}{' on NQ' if number == 4 else ''}", body))
    doubts = rows["doubt"].dropna().unique()
    if len(doubts):
        caption += f" ? marks a doubtful cell: {'; '.join(doubts)}."
    titles = [label_title(str(name)) for name in settings[inner]]
    spans = settings.groupby(outer, sort=False).size()
    groups = [(label_title(dataset_title(str(name))), span) for name, span in spans.items()]
    return Table(title, caption, ["Detector", *titles], sections, groups)


@table(
    when=lambda metadata: any(metadata.datasets.values()),
    position=170,
    folded="The AIC paper's published numbers",
    paper=asks_about_aic,
)
def published(results: Results) -> list[Table]:
    """Show published numbers beside ours for the models that the study ran, and the rest apart."""
    departures = ", ".join(results.metadata.departures)
    differs = f" This study differs from the paper's: {departures}." if departures else ""
    tables = []
    for number in (3, 4):
        rows = results.rows("published", table=number)
        ran = rows.groupby("model")["value"].transform("count") > 0
        if ran.any():
            caption = (
                "AUROC in percent as published by Li et al. (2026), then ours and the difference. "
                f"* marks a published value outside our 95% interval.{differs}"
            )
            title = f"Published Table {number} beside ours"
            tables.append(_published_table(rows[ran], number, title, caption))
        if not ran.all():
            caption = (
                "AUROC in percent as published by Li et al. (2026). This study did not run these "
                "models on these data, so none of its numbers reproduces them."
            )
            title = f"Published Table {number}, not reproduced here"
            tables.append(_published_table(rows[~ran], number, title, caption))
    return tables


@table(
    when=lambda metadata: has_labels(metadata) and metadata.thresholds,
    position=130,
    paper=asks_about_aic,
)
def table4(results: Results) -> list[Table]:
    metadata = results.metadata
    settings = [(label, cut) for label, cuts in metadata.thresholds.items() for cut in cuts]
    swept = partial(results.rows, "sweep_metrics", axis="threshold")
    columns = [swept(label=label, setting=cut) for label, cut in settings]
    rows = [
        [Cell(d.title), *(ranked_cell(metadata, column, d.name) for column in columns)]
        for d in metadata.ranked
    ]
    counts = [Cell(f"{c['n_wrong'].iloc[0]} of {c['n'].iloc[0]}") for c in columns]
    rules = ". ".join(results.label_rule(name, threshold=False) for name in metadata.thresholds)
    caption = f"AUROC in percent with 95% intervals, as the bar for a right answer rises. {RANKS}"
    built = Table(
        "Label thresholds" + (" (the AIC paper's Table 4)" if mirrors_aic_paper(metadata) else ""),
        f"{caption} {rules}.",
        ["Detector", *(f"{cut:g}" for _, cut in settings)],
        [
            Section(
                results.pair_title(*metadata.swept[:2]), [*rows, [Cell("Wrong answers"), *counts]]
            )
        ],
        [(label_title(label), len(cuts)) for label, cuts in metadata.thresholds.items()],
    )
    return [built]


def _can_check_findings(metadata: StudyMetadata) -> bool:
    has_questions = any(not TASKS[task].rewrites_input for task in metadata.tasks.values())
    coupled = any(detector.base for detector in metadata.detectors)
    return has_questions and bool(coupled or metadata.correlated or metadata.axes)


@table(when=_can_check_findings, position=160, paper=asks_about_aic)
def claims(results: Results) -> list[Table]:
    rows = [
        [Cell(row["claim"]), Cell(row["verdict"], "best"), Cell(row["numbers"]), Cell(row["rule"])]
        for _, row in results.rows("paper_claims").iterrows()
    ]
    title = "The AIC paper's claims, on this study's models"
    caption = (
        "Differences are in AUROC points, with paired 95% intervals. Sweeps average AIC, PPL-AIC "
        "and Energy-AIC. A claim that is neither supported nor contradicted is inconclusive. A "
        "verdict is about the models that ran here."
    )
    columns = ["Claim", "Verdict", "Numbers", "Rule"]
    return [Table(title, caption, columns, [Section("", rows)], prose=[0.2, 0.14, 0.3, 0.36])]
