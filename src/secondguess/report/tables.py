"""The tables of a study's own numbers."""

from collections.abc import Callable, Iterable
from functools import partial

import pandas as pd

from secondguess.report.results import (
    METRICS,
    NO_REFERENCES,
    Results,
    dataset_title,
    interval,
    label_rule,
    label_title,
    percent,
)
from secondguess.report.table import RANKS, Cell, Section, Table, ranked_cell

LEVEL = 0.05
_MOST_COLUMNS = 9

Place = dict[str, str]  # a model, a dataset and a label


def _side_by_side(results: Results) -> list[list[str]]:
    """The datasets of each table, so that none grows too wide to read."""
    outline = results.outline
    tables: list[list[str]] = [[]]
    for dataset in outline.datasets:
        columns = sum(len(outline.labels_of(name)) for name in [*tables[-1], dataset])
        if tables[-1] and columns > _MOST_COLUMNS:
            tables.append([])
        tables[-1].append(dataset)
    return tables


def _by_dataset_and_label(
    results: Results, title: str, caption: str, rows: Iterable[tuple[str, Callable[[Place], Cell]]]
) -> list[Table]:
    """A section for each model. Each row makes its cell from a model, a dataset and a label."""
    outline, listed, tables = results.outline, list(rows), []
    for datasets in _side_by_side(results):
        places = [{"dataset": d, "label": x.name} for d in datasets for x in outline.labels_of(d)]
        sections = []
        for model in outline.models:
            own = [
                {"model": model} | p if (model, p["dataset"]) in outline.places else None
                for p in places
            ]
            body = [
                [Cell(name), *(cell(p) if p else Cell("") for p in own)] for name, cell in listed
            ]
            sections += [Section(outline.short(model), body)] * any(own)
        columns = ["Detector", *(label_title(place["label"]) for place in places)]
        groups = [(dataset_title(name), len(outline.labels_of(name))) for name in datasets]
        tables.append(Table(title, caption, columns, sections, groups))
    return tables


def _holds(comparison: pd.DataFrame) -> str:
    sure = comparison[comparison["p_value"] < LEVEL]["difference"]
    return "" if sure.empty else "△" if sure.iloc[0] > 0 else "▽"


def _metric_rows(results: Results, metric: str) -> list[tuple[str, Callable[[Place], Cell]]]:
    def cell(detector: str, place: Place) -> Cell:
        gain = results.rows(
            "comparisons", **place, metric=metric, family="coupling", detector=detector
        )
        column = results.rows("metrics", **place, metric=metric)
        return ranked_cell(results.outline, column, detector, _holds(gain))

    return [(d.title, partial(cell, d.name)) for d in results.outline.detectors]


_MARKS = (
    f"with 95% bootstrap intervals. {RANKS} † cannot be told from the best. △ gains and ▽ loses "
    "against the same detector without AIC (paired, Holm-corrected p < 0.05)."
)


def table3(results: Results) -> list[Table]:
    outline = results.outline

    def counts(place: Place) -> Cell:
        row = results.row("metrics", **place, detector=outline.featured)
        return Cell(f"{row['n_wrong']} of {row['n']}")

    rules = ". ".join(map(label_rule, outline.labels))
    caption = " ".join([f"AUROC in percent, {_MARKS} {rules}.", *outline.notes])
    rows = [*_metric_rows(results, "auroc"), ("Wrong answers", counts)]
    return _by_dataset_and_label(results, "Detection (the AIC paper's Table 3)", caption, rows)


def prr(results: Results) -> list[Table]:
    def quality(place: Place) -> Cell:
        return Cell(percent(results.rows("labels", **place)["quality"].mean()))

    rules = ". ".join(label_rule(label, threshold=False) for label in results.outline.labels)
    caption = (
        f"Prediction-rejection ratio in percent, {_MARKS} Up to half of the answers are rejected: "
        f"0 is guessing, and 100 the best order. {rules}."
    )
    caption = " ".join([caption, *results.outline.notes])
    rows = [*_metric_rows(results, "prr"), ("Mean quality", quality)]
    return _by_dataset_and_label(results, "Rejection", caption, rows)


def gains(results: Results) -> list[Table]:
    metric = results.outline.metric

    def cell(detector: str, place: Place) -> Cell:
        found = results.rows(
            "comparisons", **place, metric=metric, family="coupling", detector=detector
        )
        row = found.iloc[0]
        return Cell(percent(row["difference"], "+"), marks=_holds(found), note=interval(row))

    caption = (
        f"{METRICS[metric]} points gained over the same detector without AIC, with paired 95% "
        "intervals. △ and ▽ hold after Holm's correction within a model, dataset and label."
    )
    rows = [(d.title, partial(cell, d.name)) for d in results.outline.detectors if d.base]
    return _by_dataset_and_label(results, "What coupling with AIC gains", caption, rows)


def ranking(results: Results) -> list[Table]:
    outline, sections = results.outline, []
    for model in outline.models:
        rows = []
        for _, row in results.rows("ranking", model=model).iterrows():
            costs = results.costs(model=model, detector=row["detector"]).mean()
            rows.append(
                [
                    Cell(outline.title(row["detector"])),
                    Cell(percent(row["value"]), None, "†" * row["tied_with_best"], interval(row)),
                    *(Cell(f"{cost:.1f}") for cost in costs[::-1]),
                ]
            )
        sections.append(Section(outline.short(model), rows))
    metric = METRICS[outline.metric]
    caption = (
        f"Mean {metric} in percent over the datasets and labels that have at least five answers "
        "unlike the commonest kind, with 95% intervals. † cannot be told from the best. Costs are "
        "per question: the tokens that the model decodes, its further passes, and the distinct "
        "texts or pairs that helper models read."
    )
    columns = ["Detector", metric, "Tokens", "Passes", "Helper inputs"]
    return [Table("Ranking and cost", caption, columns, sections)]


def table4(results: Results) -> list[Table]:
    outline = results.outline
    places = [(label, cut) for label, cuts in outline.thresholds.items() for cut in cuts]
    columns = [
        results.rows("sweep_metrics", axis="threshold", label=x, setting=cut) for x, cut in places
    ]
    rows = [
        [Cell(d.title), *(ranked_cell(outline, column, d.name) for column in columns)]
        for d in outline.ranked
    ]
    counts = [Cell(f"{c['n_wrong'].iloc[0]} of {c['n'].iloc[0]}") for c in columns]
    rules = ". ".join(
        label_rule(outline.label(name), threshold=False) for name in outline.thresholds
    )
    table = Table(
        "Label thresholds (the AIC paper's Table 4)",
        "AUROC in percent with 95% intervals, as the bar for "
        f"a right answer rises. {RANKS} {rules}.",
        ["Detector", *(f"{cut:g}" for _, cut in places)],
        [Section(results.place(*outline.swept[:2]), [*rows, [Cell("Wrong answers"), *counts]])],
        [(label_title(label), len(cuts)) for label, cuts in outline.thresholds.items()],
    )
    return [table]


def thresholds(results: Results) -> list[Table]:
    outline, sections = results.outline, []
    shares = ("precision", "recall", "coverage", "share_wrong")
    for model in outline.models:
        rows = [
            [
                Cell(f"{dataset_title(row['dataset'])}, {label_title(row['label'])}"),
                Cell("n/a" if pd.isna(row["threshold"]) else f"{row['threshold']:.3g}"),
                *(Cell(percent(row[share])) for share in shares),
            ]
            for _, row in results.rows(
                "thresholds", model=model, detector=outline.featured
            ).iterrows()
        ]
        sections.append(Section(outline.short(model), rows))
    table = Table(
        "The label-free threshold",
        f"Answers whose {outline.title(outline.featured)} lies "
        "above the knee of its CDF are flagged. "
        "Precision and recall are for wrong answers, and "
        "coverage is the share kept, all in percent. "
        "Flagging at random would have the precision of the last column.",
        ["Dataset and label", "Threshold", "Precision", "Recall", "Coverage", "Wrong"],
        sections,
    )
    return [table]


def unlabelled(results: Results) -> list[Table]:
    outline = results.outline
    sections = [
        Section(
            results.place(model, dataset),
            [
                [
                    Cell(outline.title(row["detector"])),
                    Cell("n/a" if pd.isna(row["threshold"]) else f"{row['threshold']:.3g}"),
                    Cell(percent(1 - row["coverage"])),
                ]
                for _, row in results.rows("thresholds", model=model, dataset=dataset).iterrows()
            ],
        )
        for model, dataset in outline.unlabelled
    ]
    caption = (
        f"{NO_REFERENCES} The threshold is the knee of the score's CDF, and answers above it are "
        "flagged. It promises no error rate."
    )
    caption = " ".join([caption, *outline.notes])
    columns = ["Detector", "Threshold", "Flagged (%)"]
    return [Table("Without references: the label-free threshold", caption, columns, sections)]


def claims(results: Results) -> list[Table]:
    rows = [
        [Cell(row["claim"]), Cell(row["verdict"], "best"), Cell(row["numbers"]), Cell(row["rule"])]
        for _, row in results.rows("paper_claims").iterrows()
    ]
    table = Table(
        "The AIC paper's claims, on this study's models",
        "Differences are in AUROC points, with paired 95% "
        "intervals. Sweeps average AIC, PPL-AIC and "
        "Energy-AIC. A claim that is neither supported nor contradicted is inconclusive. A verdict "
        "is about the models that ran here.",
        ["Claim", "Verdict", "Numbers", "Rule"],
        [Section("", rows)],
        prose=[0.2, 0.14, 0.3, 0.36],
    )
    return [table]
