"""The tables of claims, and of trained detectors outside their training set."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import pandas as pd

from secondguess.outline import ClaimPlace, DetectorOutline, TransferOutline
from secondguess.report.results import (
    METRICS,
    Results,
    dataset_title,
    interval,
    label_title,
    percent,
)
from secondguess.report.table import Cell, Section, Table

_MARKS = (
    "△ and ▽: the paired 95% interval of the difference from MSP lies above or below 0, without "
    "correction for the number of comparisons."
)
_BY_ANSWER = "Intervals are 95%, resampled by answer. Guessing gives the base rate."
_UNITS = {"sentence": "sentences", "word": "words", "claim": "atomic claims"}
_PUBLISHED = {
    "domains": "PR-AUC of claims. The detectors were trained on English biographies",
    "languages": "PR-AUC of claims. The detectors were trained on English biographies",
    "tasks": "PRR of answers. The detectors were trained on QA",
}


def _cell(column: pd.DataFrame, detector: str, rivals: Sequence[str]) -> Cell:
    rows = column[column["detector"].isin(rivals)].dropna(subset="value")
    if detector not in {*rows["detector"]}:
        return Cell("n/a")
    row, best = rows[rows["detector"] == detector].iloc[0], rows["value"].max()
    marks = "△" * bool(row["gain_low"] > 0) + "▽" * bool(row["gain_high"] < 0)
    text = percent(row["value"])
    return Cell(text, "best" if text == percent(best) else None, marks, interval(row))


def _sections(
    columns: Sequence[pd.DataFrame], detectors: Sequence[DetectorOutline], base_rate: bool
) -> Iterator[Section]:
    """Detectors with a `limit` stand apart, with the base rate and MSP of their own answers."""
    for limit, group in groupby(
        sorted(detectors, key=lambda d: -(d.limit or 1e9)), lambda d: d.limit
    ):
        own = sorted(group, key=lambda d: d.trained)
        names = [d.name for d in own]
        shared = {"Base rate": "base_rate"} if base_rate else {}
        shared |= {"MSP": "msp"} if limit else {}
        rows = [
            [
                Cell(title),
                *(Cell(percent(c[c["detector"].isin(names)][name].mean())) for c in columns),
            ]
            for title, name in shared.items()
        ]
        rows += [
            [Cell(d.title.removesuffix(f" (first {limit})"), marks="t" * d.trained)]
            + [_cell(column, d.name, names) for column in columns]
            for d in own
        ]
        yield Section(f"The first {limit} answers of each dataset" if limit else "", rows)


def _origins(results: Results, places: Sequence[ClaimPlace]) -> str:
    notes: dict[str, list[str]] = {}
    for place in places:
        notes.setdefault(place.note, []).append(dataset_title(place.dataset))
    return " ".join(f"{', '.join(names)}: {note}" for note, names in notes.items())


def _counts(results: Results, places: Sequence[ClaimPlace]) -> Section:
    found = [results.rows("claims", model=p.model, dataset=p.dataset) for p in places]
    counts: dict[str, list[Any]] = {
        "Unit": [_UNITS[place.unit] for place in places],
        "Answers": [rows["id"].nunique() for rows in found],
        "Claims": [len(rows) for rows in found],
        "Unmatched": [(rows["tokens"] == 0).sum() for rows in found],
        "Without a label": [((rows["tokens"] > 0) & rows["wrong"].isna()).sum() for rows in found],
    }
    return Section(
        "Counts", [[Cell(name), *(Cell(str(n)) for n in row)] for name, row in counts.items()]
    )


def claim_metrics(results: Results) -> list[Table]:
    outline, tables = results.outline, []
    for model, group in groupby(outline.claim_places, lambda place: place.model):
        places = [*group]
        columns = [
            results.rows("claim_metrics", model=model, dataset=p.dataset, metric="pr_auc")
            for p in places
        ]
        sections = [*_sections(columns, outline.claim_detectors, True)] * any(map(len, columns))
        caption = (
            f"PR-AUC in percent, with the best in bold. {_BY_ANSWER} {_MARKS} t: trained on the "
            "dataset's other questions. Unmatched claims could not be aligned to tokens: they and "
            f"those without a label are in no metric. {_origins(results, places)}"
        )
        if not sections:
            caption = f"There is no metric without labels. {_origins(results, places)}"
        header = ["Detector", *(dataset_title(place.dataset) for place in places)]
        title = f"Wrong claims, scored by {outline.short(model)}"
        tables.append(Table(title, caption, header, [*sections, _counts(results, places)]))
    return tables


def _transfer(results: Results, one: TransferOutline) -> Table:
    outline, datasets = results.outline, [one.train, *one.tests]
    metric = "pr_auc" if one.of_claims else outline.metric
    place = {"level": one.level, "model": one.model, "train": one.train, "metric": metric}
    columns = [results.rows("transfer_metrics", **place, dataset=name) for name in datasets]
    if one.of_claims:
        own = [p for p in outline.claim_places if p.model == one.model and p.dataset in datasets]
        about = f"{_BY_ANSWER} {_origins(results, own)}"
        if any(name.startswith("factbench") for name in one.tests):
            about += " FactBench's sources are not the tutorial's domains."
    else:
        labels = (
            f"{label_title(outline.labels_of(n)[0].name)} ({dataset_title(n)})" for n in datasets
        )
        about = f"Intervals are 95%. The labels are {', '.join(labels)}."
    train = dataset_title(one.train)
    return Table(
        f"Trained on {'the claims of ' * one.of_claims}{train}, with {outline.short(one.model)}",
        f"{METRICS[metric]} in percent. t: trained on {train} alone, and there scored by fits on "
        f"other questions. MSP is not trained. {_MARKS} {about}",
        ["Detector", f"{train} (in domain)", *map(dataset_title, one.tests)],
        [*_sections(columns, outline.transferred(one), one.of_claims)],
    )


def transfer(results: Results) -> list[Table]:
    return [_transfer(results, one) for one in results.outline.transfers]


def transfer_published(results: Results) -> list[Table]:
    tables = []
    for name, about in _PUBLISHED.items():
        rows = results.rows("tutorial_transfer", table=name)
        body = [
            [Cell(str(detector)), *map(Cell, map(percent, own["value"]))]
            for detector, own in rows.groupby("detector", sort=False)
        ]
        tables.append(
            Table(
                f"The tutorial's table across {name} as published, not reproduced here",
                f"{about}. In percent, as published by Panov (2025), for other models and data.",
                ["Detector", *rows["dataset"].unique()],
                [Section("", body)],
            )
        )
    return tables
