"""The tables of a study's own numbers."""

from collections.abc import Callable, Iterable

import pandas as pd

from secondguess.report.results import (
    Results,
    dataset_title,
    interval,
    label_rule,
    label_title,
    percent,
)
from secondguess.report.table import Cell, Section, Table

LEVEL = 0.05
_RANKS = "Best in bold, second underlined."


def _auroc_cell(row: pd.Series, column: pd.DataFrame, marks: str = "") -> Cell:
    if pd.isna(row["value"]):
        return Cell(f"{row['n_wrong']} wrong of {row['n']}")
    # By the digits shown, so that cells that read the same look the same.
    shown = sorted({percent(value) for value in column["value"]}, key=float, reverse=True)
    text = percent(row["value"])
    place = shown.index(text)
    return Cell(
        text, "best" if place == 0 else "second" if place == 1 else None, marks, interval(row)
    )


def _by_dataset_and_label(
    results: Results,
    title: str,
    caption: str,
    rows: Iterable[tuple[str, Callable[[dict[str, str]], Cell]]],
) -> Table:
    """A section for each model. Each row makes its cell from a model, a dataset and a label."""
    outline, listed = results.outline, list(rows)
    places = [{"dataset": d, "label": x.name} for d in outline.datasets for x in outline.labels]
    sections = [
        Section(
            outline.short(model),
            [[Cell(name), *(cell({"model": model} | p) for p in places)] for name, cell in listed],
        )
        for model in outline.models
    ]
    columns = ["Detector", *(label_title(place["label"]) for place in places)]
    groups = [(dataset_title(name), len(outline.labels)) for name in outline.datasets]
    return Table(title, caption, columns, sections, groups)


def _holds(comparison: pd.DataFrame) -> str:
    sure = comparison[comparison["p_value"] < LEVEL]["difference"]
    return "" if sure.empty else "△" if sure.iloc[0] > 0 else "▽"


def table3(results: Results) -> Table:
    def auroc(detector: str) -> Callable[[dict[str, str]], Cell]:
        def cell(place: dict[str, str]) -> Cell:
            row = results.row("metrics", detector=detector, **place)
            gain = results.rows("comparisons", family="coupling", detector=detector, **place)
            marks = ("†" if row["tied_with_best"] else "") + _holds(gain)
            return _auroc_cell(row, results.rows("metrics", **place), marks)

        return cell

    def counts(place: dict[str, str]) -> Cell:
        row = results.row("metrics", **place)
        return Cell(f"{row['n_wrong']} of {row['n']}")

    outline = results.outline
    caption = (
        f"AUROC in percent, with 95% bootstrap intervals. {_RANKS} † cannot be told from the best. "
        "△ gains and ▽ loses against the same detector without AIC (paired, Holm-corrected "
        f"p < 0.05). {'. '.join(map(label_rule, outline.labels))}."
    )
    rows = [*((d.title, auroc(d.name)) for d in outline.detectors), ("Wrong answers", counts)]
    return _by_dataset_and_label(results, "Detection (the AIC paper's Table 3)", caption, rows)


def gains(results: Results) -> Table:
    def gain(detector: str) -> Callable[[dict[str, str]], Cell]:
        def cell(place: dict[str, str]) -> Cell:
            found = results.rows("comparisons", family="coupling", detector=detector, **place)
            row = found.iloc[0]
            return Cell(percent(row["difference"], "+"), marks=_holds(found), note=interval(row))

        return cell

    caption = (
        "AUROC points gained over the same detector without AIC, with paired 95% intervals. "
        "△ and ▽ hold after Holm's correction within a model, dataset and label."
    )
    rows = [(d.title, gain(d.name)) for d in results.outline.detectors if d.base]
    return _by_dataset_and_label(results, "What coupling with AIC gains", caption, rows)


def ranking(results: Results) -> Table:
    outline, sections = results.outline, []
    for model in outline.models:
        rows = []
        for _, row in results.rows("ranking", model=model).iterrows():
            costs = results.rows("costs", model=model, detector=row["detector"])
            marks = "†" if row["tied_with_best"] else ""
            rows.append(
                [
                    Cell(outline.title(row["detector"])),
                    Cell(percent(row["value"]), marks=marks, note=interval(row)),
                    *(Cell(f"{costs[c].mean():.1f}") for c in ("decoded_tokens", "helper_inputs")),
                ]
            )
        sections.append(Section(outline.short(model), rows))
    caption = (
        "Mean AUROC in percent over the datasets and labels that have at least five right and five "
        "wrong answers, with 95% intervals. † cannot be told from the best. Costs are per "
        "question: the tokens that the model decodes, and the distinct texts or pairs that helper "
        "models read."
    )
    return Table(
        "Ranking and cost", caption, ["Detector", "AUROC", "Tokens", "Helper inputs"], sections
    )


def table4(results: Results) -> Table:
    outline = results.outline
    places = [(label, cut) for label, cuts in outline.thresholds.items() for cut in cuts]
    columns = [
        results.rows("sweep_metrics", axis="threshold", label=x, setting=cut) for x, cut in places
    ]
    rows = [
        [Cell(d.title), *(_auroc_cell(c[c["detector"] == d.name].iloc[0], c) for c in columns)]
        for d in outline.detectors
    ]
    counts = [Cell(f"{c['n_wrong'].iloc[0]} of {c['n'].iloc[0]}") for c in columns]
    rules = ". ".join(
        label_rule(outline.label(name), threshold=False) for name in outline.thresholds
    )
    return Table(
        "Label thresholds (the AIC paper's Table 4)",
        "AUROC in percent with 95% intervals, as the bar for "
        f"a right answer rises. {_RANKS} {rules}.",
        ["Detector", *(f"{cut:g}" for _, cut in places)],
        [Section(results.place(*outline.swept[:2]), [*rows, [Cell("Wrong answers"), *counts]])],
        [(label_title(label), len(cuts)) for label, cuts in outline.thresholds.items()],
    )


def thresholds(results: Results) -> Table:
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
    return Table(
        "The label-free threshold",
        f"Answers whose {outline.title(outline.featured)} lies "
        "above the knee of its CDF are flagged. "
        "Precision and recall are for wrong answers, and "
        "coverage is the share kept, all in percent. "
        "Flagging at random would have the precision of the last column.",
        ["Dataset and label", "Threshold", "Precision", "Recall", "Coverage", "Wrong"],
        sections,
    )


def claims(results: Results) -> Table:
    rows = [
        [Cell(row["claim"]), Cell(row["verdict"], "best"), Cell(row["numbers"]), Cell(row["rule"])]
        for _, row in results.rows("paper_claims").iterrows()
    ]
    return Table(
        "The AIC paper's claims, on this study's models",
        "Differences are in AUROC points, with paired 95% "
        "intervals. Sweeps average AIC, PPL-AIC and "
        "Energy-AIC. A claim that is neither supported nor contradicted is inconclusive. A verdict "
        "is about the models that ran here.",
        ["Claim", "Verdict", "Numbers", "Rule"],
        [Section("", rows)],
        prose=[0.2, 0.14, 0.3, 0.36],
    )
