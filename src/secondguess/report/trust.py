"""The tables on how far to trust a result: labels, length, calibration and abstaining."""

import pandas as pd

from secondguess.report.results import (
    METRICS,
    NORMALISERS,
    Results,
    dataset_title,
    interval,
    label_title,
    percent,
)
from secondguess.report.table import Cell, Section, Table


def _plain(value: float) -> str:
    return "n/a" if pd.isna(value) else f"{value:.2f}"


def labellers(results: Results) -> list[Table]:
    outline, sections = results.outline, []

    def leader(name: str) -> Cell:
        return Cell("n/a" if pd.isna(name) else outline.title(name))

    for model in outline.models:
        rows = [
            [
                Cell(dataset_title(row["dataset"])),
                *(Cell(label_title(row["label"])), Cell(label_title(row["other"]))),
                *(Cell(_plain(row["kappa"])), Cell(_plain(row["tau"]))),
                *(leader(row["leader"]), leader(row["other_leader"])),
            ]
            for _, row in results.rows("label_agreement", model=model).iterrows()
        ]
        sections.append(Section(outline.short(model), rows))
    caption = (
        "Kappa is Cohen's, between two labels' right and wrong. Tau is Kendall's, between the "
        f"detectors' orders by {METRICS[outline.metric]} under each: 1 is the same order."
    )
    columns = ["Dataset", "Label A", "Label B", "Kappa", "Tau", "Best under A", "Best under B"]
    return [Table("How far the labeller changes the ranking", caption, columns, sections)]


def lengths(results: Results) -> list[Table]:
    outline, sections = results.outline, []

    def cell(model: str, dataset: str, detector: str) -> Cell:
        if (model, dataset) not in outline.places:
            return Cell("")
        row = results.row("lengths", model=model, dataset=dataset, detector=detector)
        bounds = f"[{_plain(row['low'])}, {_plain(row['high'])}]" * pd.notna(row["low"])
        return Cell(_plain(row["spearman"]), note=bounds)

    for model in outline.models:
        rows = [
            [Cell(d.title), *(cell(model, dataset, d.name) for dataset in outline.datasets)]
            for d in outline.detectors
        ]
        sections.append(Section(outline.short(model), rows))
    caption = (
        "Spearman's correlation of each score with the answer's tokens, with 95% intervals. A "
        "detector that tracks length gains from any label that punishes long answers."
    )
    columns = ["Detector", *map(dataset_title, outline.datasets)]
    return [Table("Correlation with length", caption, columns, sections)]


def _shown(results: Results, name: str, model: str) -> list[tuple[Cell, pd.DataFrame]]:
    """A file's rows for the model's best detector and `msp`, under each dataset's first label."""
    outline = results.outline
    return [
        (
            Cell(f"{dataset_title(dataset)}, {label_title(label)}: {outline.title(detector)}"),
            results.rows(name, model=model, dataset=dataset, label=label, detector=detector),
        )
        for dataset, label in (
            (d, outline.labels_of(d)[0].name) for m, d in outline.places if m == model
        )
        for detector in results.highlighted(model)
    ]


def calibration(results: Results) -> list[Table]:
    sections = [
        Section(
            results.outline.short(model),
            [
                [head, *(Cell(percent(r["ece"]), note=interval(r)) for _, r in rows.iterrows())]
                for head, rows in _shown(results, "calibration", model)
            ],
        )
        for model in results.outline.models
    ]
    caption = (
        "ECE in percent, with 95% intervals: how far the confidence lies from the answers' mean "
        "quality, in 20 bins. Each normaliser was fitted on other questions. With few questions, "
        "noise alone gives several points."
    )
    columns = ["Dataset, label and detector", *NORMALISERS.values()]
    return [Table("Calibration", caption, columns, sections)]


def selective(results: Results) -> list[Table]:
    def outcome(row: pd.Series) -> list[Cell]:
        if pd.isna(row["threshold"]):
            return [Cell("none meets it"), Cell(""), Cell("")]
        return [
            Cell("keep all" if row["threshold"] == float("inf") else f"{row['threshold']:.3g}"),
            Cell(percent(row["coverage"])),
            Cell(percent(row["error"]), note=interval(row)),
        ]

    sections = [
        Section(
            results.outline.short(model),
            [
                [
                    head,
                    Cell(percent(row["share_wrong"])),
                    Cell(percent(row["target"])),
                    *outcome(row),
                ]
                for head, rows in _shown(results, "selective", model)
                for _, row in rows.iterrows()
            ],
        )
        for model in results.outline.models
    ]
    caption = (
        "Answers are kept below the threshold. Half of the questions chose it so that, with "
        f"{100 * results.outline.confidence:g}% confidence, the kept answers' error rate is within "
        "the target. The other columns are from the other half, in percent. The guarantee is for "
        "a detector chosen beforehand and for questions like these. More questions allow more."
    )
    columns = ["Dataset, label and detector", "Wrong", "Target", "Threshold", "Coverage", "Error"]
    return [Table("Abstaining with a guarantee", caption, columns, sections)]
