"""These tables show a study's main results: its metrics, ranking and thresholds."""

from collections.abc import Callable, Sequence
from functools import partial

import pandas as pd

from secondguess.config.metadata import StudyMetadata
from secondguess.report import estimates
from secondguess.report.estimates import LEVEL, costs_of, final_file
from secondguess.report.registry import asks_about_aic, has_labels, mirrors_aic_paper, table
from secondguess.report.results import (
    METRICS,
    NO_REFERENCES,
    ROW_TITLE,
    Results,
    dataset_title,
    interval,
    label_title,
    number,
    percent,
)
from secondguess.report.table import (
    RANKS,
    Cell,
    Section,
    Table,
    ranked_cell,
    sections_by_model,
    spread,
)

_MOST_COLUMNS = 9

Key = dict[str, str]  # a model, a dataset and a label
Row = tuple[str, Callable[[Key], Cell]]  # a heading, and what makes each of its cells


def _side_by_side(results: Results) -> list[list[str]]:
    """Split the datasets among tables, so that none grows too wide to read."""
    metadata = results.metadata
    tables: list[list[str]] = [[]]
    for dataset in metadata.datasets:
        columns = sum(len(metadata.labels_of(name)) for name in [*tables[-1], dataset])
        if tables[-1] and columns > _MOST_COLUMNS:
            tables.append([])
        tables[-1].append(dataset)
    return tables


def _by_dataset_and_label(
    results: Results, title: str, caption: str, rows: Sequence[Row]
) -> list[Table]:
    """Build tables with a section for each model, and a column for each dataset and label."""
    metadata, tables = results.metadata, []
    for datasets in _side_by_side(results):
        headings = [
            {"dataset": d, "label": x.name} for d in datasets for x in metadata.labels_of(d)
        ]
        sections = []
        for model in metadata.models:
            answered = [d for d in datasets if (model, d) in metadata.places]
            keys = [{"model": model} | p if p["dataset"] in answered else None for p in headings]
            body = [
                [Cell(head), *(make(k) if k else Cell("") for k in keys)] for head, make in rows
            ]
            if answered:
                sections.append(Section(metadata.short(model), body))
        columns = ["Detector", *(label_title(heading["label"]) for heading in headings)]
        groups = [(dataset_title(name), len(metadata.labels_of(name))) for name in datasets]
        tables.append(Table(title, caption, columns, sections, groups))
    return tables


def _coupling_gain(results: Results, metric: str, detector: str, key: Key) -> pd.DataFrame:
    file = final_file(results.metadata, "comparisons")
    return results.rows(file, **key, metric=metric, family="coupling", detector=detector)


def _significance_mark(gain: pd.DataFrame) -> str:
    significant = gain[gain["p_value"] < LEVEL]["difference"]
    return "" if significant.empty else "△" if significant.iloc[0] > 0 else "▽"


def _metric_rows(results: Results, metric: str) -> list[Row]:
    metadata, winners = results.metadata, estimates.winners(results)

    def cell(detector: str, key: Key) -> Cell:
        marks = _significance_mark(_coupling_gain(results, metric, detector, key))
        if estimates.Key(metric, detector, **key) in winners:
            marks += estimates.BEATS
        column = results.rows(final_file(metadata, "metrics"), **key, metric=metric)
        return ranked_cell(metadata, column, detector, marks)

    return [(d.title, partial(cell, d.name)) for d in metadata.with_chosen]


def _over_seeds(metadata: StudyMetadata) -> str:
    """Return the sentences on seeds, after a space, or nothing."""
    legend = estimates.seeds_legend(metadata)
    return legend and f" {legend} Intervals and tests allow for both questions and seeds."


def _marks(metadata: StudyMetadata) -> str:
    sentences = [
        f"with 95% bootstrap intervals.{_over_seeds(metadata)}",
        f"{RANKS} † cannot be told from the best.",
        "".join(estimates.baselines_legend(map(metadata.title, metadata.baselines))),
    ]
    if any(d.base for d in metadata.detectors):
        sentences.append(
            "△ gains and ▽ loses against the same detector without AIC (paired, "
            "Holm-corrected p < 0.05)."
        )
    if metadata.grids:
        sentences.append(estimates.variants_legend(with_chosen=True))
    return " ".join(filter(None, sentences))


@table(position=20, folded="AUROC by dataset and label", first_seed=False)
def table3(results: Results) -> list[Table]:
    metadata = results.metadata

    def counts(key: Key) -> Cell:
        row = results.row("metrics", **key, detector=metadata.featured)
        return Cell(f"{row['n_wrong']} of {row['n']}")

    rules = ". ".join(results.label_rule(label.name) for label in metadata.labels)
    caption = " ".join([f"AUROC in percent, {_marks(metadata)} {rules}.", *metadata.notes])
    rows = [*_metric_rows(results, "auroc"), ("Wrong answers", counts)]
    source = "the AIC paper's Table 3" if mirrors_aic_paper(metadata) else "AUROC"
    return _by_dataset_and_label(results, f"Detection ({source})", caption, rows)


@table(position=30, folded="PRR by dataset and label", first_seed=False)
def prr(results: Results) -> list[Table]:
    def quality(key: Key) -> Cell:
        return Cell(percent(results.counted(**key)["quality"].mean()))

    rules = ". ".join(results.label_rule(x.name, threshold=False) for x in results.metadata.labels)
    caption = (
        f"Prediction-rejection ratio in percent, {_marks(results.metadata)} Up to half of the "
        f"answers are rejected: 0 is guessing, and 100 the best order. {rules}."
    )
    caption = " ".join([caption, *results.metadata.notes])
    rows = [*_metric_rows(results, "prr"), ("Mean quality", quality)]
    return _by_dataset_and_label(results, "Rejection", caption, rows)


@table(
    when=lambda m: has_labels(m) and any(d.base for d in m.detectors),
    position=120,
    folded="What coupling with AIC gains",
    paper=asks_about_aic,
    first_seed=False,
)
def gains(results: Results) -> list[Table]:
    metric = results.metadata.metric

    def cell(detector: str, key: Key) -> Cell:
        gain = _coupling_gain(results, metric, detector, key)
        row = gain.iloc[0]
        marks, sd = _significance_mark(gain), spread(row.get("sd"))
        return Cell(percent(row["difference"], "+"), None, marks, interval(row), sd)

    caption = (
        f"{METRICS[metric]} points gained over the same detector without AIC, with paired 95% "
        "intervals. △ and ▽ hold after Holm's correction within a model, dataset and label."
        f"{_over_seeds(results.metadata)}"
    )
    coupled = [d for d in results.metadata.detectors if d.base]
    if any(d.variant_of for d in coupled):
        caption += f" {estimates.variants_legend(with_chosen=False)}"
    rows = [(d.title, partial(cell, d.name)) for d in coupled]
    return _by_dataset_and_label(results, "What coupling with AIC gains", caption, rows)


@table(position=40, folded="What each detector costs", first_seed=False)
def ranking(results: Results) -> list[Table]:
    def cells(row: pd.Series) -> list[Cell]:
        costs = costs_of(results, row["detector"], model=row["model"])
        marks = "†" if row["tied_with_best"] else ""
        return [
            Cell(results.metadata.title(row["detector"])),
            Cell(percent(row["value"]), None, marks, interval(row), spread(row.get("sd"))),
            *(Cell(f"{cost:.1f}") for cost in costs[::-1]),
        ]

    metric = METRICS[results.metadata.metric]
    caption = (
        f"Mean {metric} in percent over the datasets and labels that have at least five answers "
        "unlike the commonest kind, with 95% intervals. † cannot be told from the best. Costs are "
        "per question: the tokens that the model decodes, its further passes, and the distinct "
        f"texts or pairs that helper models read.{_over_seeds(results.metadata)}"
    )
    if results.metadata.grids:
        caption += " A grid's variant is chosen on other questions, and has its variants' top cost."
    columns = ["Detector", metric, "Tokens", "Passes", "Helper inputs"]
    sections = sections_by_model(results, final_file(results.metadata, "ranking"), cells)
    return [Table("Ranking and cost", caption, columns, sections)]


@table(position=140, folded="The threshold that needs no labels")
def thresholds(results: Results) -> list[Table]:
    def cells(row: pd.Series) -> list[Cell]:
        return [
            Cell(results.row_title(row["dataset"], row["label"], row["detector"])),
            Cell(number(row["threshold"], ".3g")),
            *(Cell(percent(row[c])) for c in ("precision", "recall", "coverage", "share_wrong")),
        ]

    caption = (
        "Answers whose score lies above the knee of its CDF are flagged. Precision and recall are "
        "for wrong answers, and coverage is the share kept, all in percent. Flagging at random "
        "would have the precision of the last column."
    )
    columns = [ROW_TITLE, "Threshold", "Precision", "Recall", "Coverage", "Wrong"]
    sections = sections_by_model(results, "thresholds", cells, only_chosen=True)
    return [Table("The label-free threshold", caption, columns, sections)]


# Without labels, this is the study's main table, and comes first.
@table(when=lambda m: m.unlabelled, position=lambda m: 150 if has_labels(m) else 0)
def unlabelled(results: Results) -> list[Table]:
    metadata, sections = results.metadata, []
    for model, dataset in metadata.unlabelled:
        rows = [
            [
                Cell(metadata.title(row["detector"])),
                Cell(number(row["threshold"], ".3g")),
                Cell(percent(1 - row["coverage"])),
            ]
            for _, row in results.rows("thresholds", model=model, dataset=dataset).iterrows()
        ]
        sections.append(Section(results.pair_title(model, dataset), rows))
    caption = (
        f"{NO_REFERENCES} The threshold is the knee of the score's CDF, and answers above it are "
        "flagged. It promises no error rate."
    )
    caption = " ".join([caption, *metadata.notes])
    columns = ["Detector", "Threshold", "Flagged (%)"]
    return [Table("Without references: the label-free threshold", caption, columns, sections)]
