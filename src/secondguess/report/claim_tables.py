"""These tables cover claims, and trained detectors outside their training set."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import inf
from typing import Any

import pandas as pd

from secondguess.config.metadata import (
    ClaimPair,
    DetectorMetadata,
    StudyMetadata,
    TransferMetadata,
    baseline_among,
)
from secondguess.report.estimates import variants_legend
from secondguess.report.registry import (
    table,
)
from secondguess.report.results import (
    METRICS,
    Results,
    dataset_title,
    interval,
    label_title,
    percent,
)
from secondguess.report.table import Cell, Section, Table

_BY_ANSWER = "Intervals are 95%, resampled by answer. Guessing gives the base rate."
_UNITS = {"sentence": "sentences", "word": "words", "claim": "atomic claims"}


def _baseline(detectors: Sequence[DetectorMetadata]) -> str:
    found = baseline_among(detectors)
    return found.title if found and found.method != "msp" else "MSP"


def origin(metadata: StudyMetadata, model: str) -> str:
    """Name a model's part in its claims. Against word overlap, it has only written them."""
    part = "scored" if _baseline(metadata.claim_detectors) == "MSP" else "answered"
    return f"{part} by {metadata.short(model)}"


def _marks(detectors: Sequence[DetectorMetadata]) -> str:
    return (
        f"△ and ▽: the paired 95% interval of the difference from {_baseline(detectors)} lies "
        "above or below 0, without correction for the number of comparisons."
    )


def _cell(column: pd.DataFrame, detector: str, compared: Sequence[str]) -> Cell:
    rows = column[column["detector"].isin(compared)].dropna(subset="value")
    if detector not in {*rows["detector"]}:
        return Cell("n/a")
    row, best = rows[rows["detector"] == detector].iloc[0], rows["value"].max()
    marks = "△" if row["gain_low"] > 0 else "▽" if row["gain_high"] < 0 else ""
    text = percent(row["value"])
    return Cell(text, "best" if text == percent(best) else None, marks, interval(row))


def _sections(
    columns: Sequence[pd.DataFrame], detectors: Sequence[DetectorMetadata], base_rate: bool
) -> Iterator[Section]:
    """Yield a section for each `limit`, with the base rate and the baseline on the same answers."""
    ordered = sorted(detectors, key=lambda d: (-(d.limit or inf), d.trained))
    for limit, group in groupby(ordered, lambda d: d.limit):
        members = list(group)
        names = [d.name for d in members]
        shared = {"Base rate": "base_rate"} if base_rate else {}
        shared |= {_baseline(detectors): "baseline"} if limit else {}
        frames = [column[column["detector"].isin(names)] for column in columns]
        frames = [f.assign(baseline=f["msp"].fillna(f["value"] - f["gain"])) for f in frames]
        rows = [
            [Cell(title), *(Cell(percent(frame[name].mean())) for frame in frames)]
            for title, name in shared.items()
        ]
        rows += [
            [Cell(d.title.removesuffix(f" (first {limit})"), marks="t" if d.trained else "")]
            + [_cell(column, d.name, names) for column in columns]
            for d in members
        ]
        yield Section(f"The first {limit} answers of each dataset" if limit else "", rows)


def _origins(results: Results, pairs: Sequence[ClaimPair]) -> str:
    notes: dict[str, list[str]] = {}
    for pair in pairs:
        notes.setdefault(pair.note, []).append(dataset_title(pair.dataset))
    return " ".join(f"{', '.join(names)}: {note}" for note, names in notes.items())


def _counts(results: Results, pairs: Sequence[ClaimPair]) -> Section:
    frames = [results.rows("claims", model=p.model, dataset=p.dataset) for p in pairs]
    counts: dict[str, list[Any]] = {
        "Unit": [_UNITS[pair.unit] for pair in pairs],
        "Answers": [rows["id"].nunique() for rows in frames],
        "Claims": [len(rows) for rows in frames],
        "Unmatched": [(rows["tokens"] == 0).sum() for rows in frames],
        "Without a label": [((rows["tokens"] > 0) & rows["wrong"].isna()).sum() for rows in frames],
    }
    return Section(
        "Counts", [[Cell(name), *(Cell(str(n)) for n in row)] for name, row in counts.items()]
    )


@table(when=lambda metadata: metadata.claim_pairs, position=60)
def claim_metrics(results: Results) -> list[Table]:
    metadata, tables = results.metadata, []
    for model, group in groupby(metadata.claim_pairs, lambda pair: pair.model):
        pairs = [*group]
        columns = [
            results.rows("claim_metrics", model=model, dataset=p.dataset, metric="pr_auc")
            for p in pairs
        ]
        labelled = any(map(len, columns))
        sections = (
            [*_sections(columns, metadata.claim_detectors, base_rate=True)] if labelled else []
        )
        caption = (
            f"PR-AUC in percent, with the best in bold. {_BY_ANSWER} "
            f"{_marks(metadata.claim_detectors)} t: trained on the "
            "dataset's other questions. Unmatched claims could not be aligned to tokens: they and "
            f"those without a label are in no metric. {_origins(results, pairs)}"
        )
        if any(d.variant_of for d in metadata.claim_detectors):
            caption += f" {variants_legend(with_chosen=False)}"
        if not labelled:
            caption = f"There is no metric without labels. {_origins(results, pairs)}"
        header = ["Detector", *(dataset_title(pair.dataset) for pair in pairs)]
        title = f"Wrong claims, {origin(metadata, model)}"
        tables.append(Table(title, caption, header, [*sections, _counts(results, pairs)]))
    return tables


def _transfer(results: Results, setup: TransferMetadata) -> Table:
    metadata, datasets = results.metadata, [setup.train, *setup.tests]
    metric = "pr_auc" if setup.level == "claim" else metadata.metric
    wanted = {"level": setup.level, "model": setup.model, "train": setup.train, "metric": metric}
    columns = [results.rows("transfer_metrics", **wanted, dataset=name) for name in datasets]
    if setup.level == "claim":
        pairs = [
            p for p in metadata.claim_pairs if p.model == setup.model and p.dataset in datasets
        ]
        about = f"{_BY_ANSWER} {_origins(results, pairs)}"
        if any(name.startswith("factbench") for name in setup.tests):
            about += " FactBench's sources are not the tutorial's domains."
    else:
        labels = (
            f"{label_title(metadata.labels_of(n)[0].name)} ({dataset_title(n)})" for n in datasets
        )
        about = f"Intervals are 95%. The labels are {', '.join(labels)}."
    train, listed = dataset_title(setup.train), metadata.transferred(setup)
    source = f"the claims of {train}" if setup.level == "claim" else train
    return Table(
        f"Trained on {source}, with {metadata.short(setup.model)}",
        f"{METRICS[metric]} in percent. t: trained on {train} alone, and there scored by fits on "
        f"other questions. {_baseline(listed)} is not trained. {_marks(listed)} {about}",
        ["Detector", f"{train} (in domain)", *map(dataset_title, setup.tests)],
        [*_sections(columns, listed, base_rate=setup.level == "claim")],
    )


@table(when=lambda metadata: metadata.transfers, position=62)
def transfer(results: Results) -> list[Table]:
    return [_transfer(results, setup) for setup in results.metadata.transfers]
