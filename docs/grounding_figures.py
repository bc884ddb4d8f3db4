"""The tables of docs/findings.md from the committed study of RAGTruth."""

from functools import cache

import numpy as np
import pandas as pd
import yaml
from measured import ROOT, table

from secondguess.evaluation import auroc
from secondguess.evaluation.grounding import MEAN, gains_frame
from secondguess.evaluation.pairs import ScoredPair, read_pairs
from secondguess.pipeline.metadata import metadata_of
from secondguess.pipeline.resolve import resolve
from secondguess.report.grounding import baselines_of
from secondguess.report.results import interval, percent
from secondguess.report.table import gain_cell
from secondguess.storage import store

_RESULTS = ROOT / "results/grounded"
_TASKS = {"ragtruth_qa": "QA", "ragtruth_summary": "Summaries", "ragtruth_data2txt": "Data to text"}
_CONFIG = yaml.safe_load((ROOT / "config/grounded.yaml").read_text(encoding="utf-8"))
_METADATA = metadata_of(resolve(_CONFIG, read_datasets=False))


@cache
def _pairs() -> list[ScoredPair]:
    return read_pairs(_METADATA, _RESULTS / "scores.parquet", _RESULTS / "labels.parquet")


@cache
def _gains() -> pd.DataFrame:
    return gains_frame(_METADATA, _pairs(), baselines_of(_METADATA)).set_index(
        ["detector", "dataset"]
    )


def _name(name: str, limit: int | None, is_trained: bool) -> str:
    notes = [*(["trained"] if is_trained else []), *([f"first {limit}"] if limit else [])]
    return f"`{name}`" + (f" ({', '.join(notes)})" if notes else "")


def ragtruth_aurocs() -> str:
    rows = [
        [_name(d.name, d.limit, d.trained)]
        + [
            f"{percent(r['value'])} {interval(r)}"
            for t in (*_TASKS, MEAN)
            for r in [_gains().loc[d.name, t]]
        ]
        for d in _METADATA.detectors
    ]
    header = [
        f"{_TASKS[pair.dataset]} ({pair.wrong['given'].sum()} wrong of {len(pair.wrong)})"
        for pair in _pairs()
    ]
    return table(["AUROC", *header, "Mean"], rows)


def ragtruth_gains() -> str:
    rows = [
        [_name(d.name, d.limit, d.trained)]
        + [
            f"{c.text} {c.note}"
            for t in (*_TASKS, MEAN)
            for c in [gain_cell(_gains().loc[d.name, t])]
        ]
        for d in _METADATA.detectors
        if d.name not in baselines_of(_METADATA)
    ]
    return table(["Over the best baseline", *_TASKS.values(), "Mean"], rows)


def _within_writers(pair: ScoredPair, detector: str) -> float:
    """Return the AUROC over those pairs of a wrong and a right answer that one model wrote."""
    answers = pd.DataFrame({"wrong": pair.wrong["given"], "score": pair.scores[detector]})
    writers = answers.index.str.replace(r"-[0-9a-f]{8}(-\d+)?$", "", regex=True)
    mixed = [own for _, own in answers.groupby(writers) if own["wrong"].nunique() == 2]
    weights = [own["wrong"].sum() * (~own["wrong"]).sum() for own in mixed]
    return float(np.average([auroc(own["wrong"], own["score"]) for own in mixed], weights=weights))


def ragtruth_writers() -> str:
    rows = []
    for d in _METADATA.ranked:
        values = [_within_writers(pair, d.name) for pair in _pairs()]
        rows.append([_name(d.name, None, d.trained), *map(percent, [*values, np.mean(values)])])
    return table(["AUROC within one writer", *_TASKS.values(), "Mean"], rows)


def ragtruth_sentences() -> str:
    found = store.read_frame(_RESULTS / "claim_metrics.csv").query("metric == 'auroc'")
    found = found.set_index(["detector", "dataset"])
    rows = [
        [_name(d.name, d.limit, d.trained)]
        + [f"{percent(r['value'])} {interval(r)}" for t in _TASKS for r in [found.loc[d.name, t]]]
        for d in _METADATA.claim_detectors
    ]
    counts = found.loc[_METADATA.claim_detectors[0].name]
    header = [
        f"{title} ({counts['n_wrong'][t]} wrong of {counts['n'][t]:,})"
        for t, title in _TASKS.items()
    ]
    return table(["AUROC of sentences", *header], rows)
