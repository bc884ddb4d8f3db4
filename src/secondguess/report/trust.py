"""These tables show how far to trust a result: its labels, length, calibration and abstention."""

from collections.abc import Callable

import pandas as pd

from secondguess.report.registry import (
    table,
)
from secondguess.report.results import (
    METRICS,
    NORMALISERS,
    ROW_TITLE,
    Results,
    dataset_title,
    interval,
    label_title,
    number,
    percent,
)
from secondguess.report.table import Cell, Section, Table, sections_by_model


@table(
    when=lambda m: any(len(m.labels_of(dataset)) > 1 for dataset in m.datasets),
    position=80,
    folded="How far the labeller changes the ranking",
)
def labellers(results: Results) -> list[Table]:
    metadata = results.metadata

    def cells(row: pd.Series) -> list[Cell]:
        leaders = row[["leader", "other_leader"]]
        return [
            Cell(dataset_title(row["dataset"])),
            *(Cell(label_title(name)) for name in row[["label", "other"]]),
            *(Cell(number(value, ".2f")) for value in row[["kappa", "tau"]]),
            *(Cell("n/a" if pd.isna(name) else metadata.title(name)) for name in leaders),
        ]

    sections = sections_by_model(results, "label_agreement", cells)
    caption = (
        "Kappa is Cohen's, between two labels' right and wrong. Tau is Kendall's, between the "
        f"detectors' orders by {METRICS[metadata.metric]} under each: 1 is the same order."
    )
    columns = ["Dataset", "Label A", "Label B", "Kappa", "Tau", "Best under A", "Best under B"]
    return [Table("How far the labeller changes the ranking", caption, columns, sections)]


@table(position=90, folded="Each detector's correlation with the answer's length")
def lengths(results: Results) -> list[Table]:
    metadata, sections = results.metadata, []

    def cell(model: str, dataset: str, detector: str) -> Cell:
        if (model, dataset) not in metadata.places:
            return Cell("")
        row = results.row("lengths", model=model, dataset=dataset, detector=detector)
        bounds = "" if pd.isna(row["low"]) else f"[{row['low']:.2f}, {row['high']:.2f}]"
        return Cell(number(row["spearman"], ".2f"), note=bounds)

    for model in metadata.models:
        rows = [
            [Cell(d.title), *(cell(model, dataset, d.name) for dataset in metadata.datasets)]
            for d in metadata.detectors
        ]
        sections.append(Section(metadata.short(model), rows))
    caption = (
        "Spearman's correlation of each score with the answer's tokens, with 95% intervals. A "
        "detector that tracks length gains from any label that punishes long answers."
    )
    columns = ["Detector", *map(dataset_title, metadata.datasets)]
    return [Table("Correlation with length", caption, columns, sections)]


def _sections(
    results: Results,
    file: str,
    detectors_of: Callable[[str], list[str]],
    make_rows: Callable[[pd.DataFrame], list[list[Cell]]],
) -> list[Section]:
    """Return rows for some detectors of each model, under each dataset's first label."""
    metadata = results.metadata
    rows: dict[str, list[list[Cell]]] = {model: [] for model in metadata.models}
    for model, dataset in metadata.places:
        label = metadata.labels_of(dataset)[0].name
        for name in detectors_of(model):
            head = Cell(results.row_title(dataset, label, name))
            frame = results.rows(file, model=model, dataset=dataset, label=label, detector=name)
            rows[model] += [[head, *cells] for cells in make_rows(frame)]
    return [Section(metadata.short(model), body) for model, body in rows.items()]


@table(position=100, folded="How well the confidence is calibrated")
def calibration(results: Results) -> list[Table]:
    def one_row(frame: pd.DataFrame) -> list[list[Cell]]:
        return [[Cell(percent(row["ece"]), note=interval(row)) for _, row in frame.iterrows()]]

    sections = _sections(results, "calibration", results.highlighted, one_row)
    caption = (
        "ECE in percent, with 95% intervals: how far the confidence lies from the answers' mean "
        "quality, in 20 bins. Each normaliser was fitted on other questions. With few questions, "
        "noise alone gives several points."
    )
    columns = [ROW_TITLE, *NORMALISERS.values()]
    return [Table("Calibration", caption, columns, sections)]


@table(position=110, folded="Abstaining with a guarantee, for each target")
def selective(results: Results) -> list[Table]:
    def cells(row: pd.Series) -> list[Cell]:
        shares = [Cell(percent(row["share_wrong"])), Cell(percent(row["target"]))]
        if row["outcome"] != "met":
            return [*shares, Cell(row["outcome"]), Cell(""), Cell("")]
        threshold = "keep all" if row["threshold"] == float("inf") else f"{row['threshold']:.3g}"
        error = Cell(percent(row["error"]), note=interval(row))
        return [*shares, Cell(threshold), Cell(percent(row["coverage"])), error]

    sections = _sections(
        results,
        "selective",
        lambda model: [results.chosen(model)],
        lambda rows: [cells(row) for _, row in rows.iterrows()],
    )
    caption = (
        "Answers are kept below the threshold. Half of the questions chose it so that, with "
        f"{100 * results.metadata.confidence:g}% confidence, the kept answers' error rate is "
        "within the target, on questions like these. That holds with the choice of the detector "
        "and of the target included. The other columns are from the other half, in percent. A "
        "target is no gain if keeping every answer nearly meets it. One that is not met may be "
        "with more questions."
    )
    columns = [ROW_TITLE, "Wrong", "Target", "Threshold", "Coverage", "Error"]
    return [Table("Abstaining with a guarantee", caption, columns, sections)]
