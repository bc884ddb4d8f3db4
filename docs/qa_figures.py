"""The tables of the README and docs/findings.md from the studies of the AIC paper's benchmarks."""

from collections.abc import Iterable, Sequence
from contextlib import chdir
from functools import cache
from typing import Any

from measured import ROOT, points, table

from secondguess.artifact.finished import open_finished
from secondguess.config.metadata import StudyMetadata, short_name
from secondguess.evaluation.bootstrap import Estimate, mean
from secondguess.evaluation.pairs import ScoredPair, read_pairs
from secondguess.pipeline.metadata import metadata_of
from secondguess.report.results import percent
from secondguess.storage import store


def _metadata(study: str) -> StudyMetadata:
    with chdir(ROOT):
        return metadata_of(open_finished(ROOT / f"config/{study}.yaml").study)


@cache
def _pairs(study: str) -> list[ScoredPair]:
    files = (ROOT / f"results/{study}/{name}.parquet" for name in ("scores", "labels"))
    return read_pairs(_metadata(study), *files)


def _auroc(pairs: Iterable[ScoredPair], detector: str, label: str | None = None) -> Estimate:
    """Return the mean over the pairs, under one label or all of them."""
    return mean(
        pair.estimate("auroc", detector, one)
        for pair in pairs
        for one in ([label] if label else pair.labels)
    )


def _points(estimate: Estimate, signed: bool = False) -> str:
    return points(estimate.columns(), signed=signed)


def _by_label(detectors: Sequence[str]) -> str:
    pairs = _pairs("paper-3b")
    labels, count = pairs[0].labels, sum(len(pair.wrong) for pair in pairs)
    wrong = {label: sum(pair.wrong[label].sum() for pair in pairs) for label in labels}
    rows = [
        [f"`{name}`", *(_points(_auroc(pairs, name, label)) for label in labels)]
        for name in detectors
    ]
    header = [f"`{label}` ({wrong[label]} wrong of {count})" for label in labels]
    return table(["Mean AUROC, by label", *header], rows)


def headline() -> str:
    return _by_label(["length", "msp", "reread", "ppl", "ppl-aic", "energy", "energy-aic"])


def paper_3b() -> str:
    return _by_label([detector.name for detector in _metadata("paper-3b").detectors])


def claims() -> str:
    studies = ("paper-3b", "small", "scale")
    frames = [store.read_frame(ROOT / f"results/{name}/paper_claims.csv") for name in studies]
    rows = [
        [claim.replace("|", r"\|"), *(_verdict(frame.iloc[index]) for frame in frames)]
        for index, claim in enumerate(frames[0]["claim"])
    ]
    return table(["Claim", *(f"`{name}`" for name in studies)], rows)


def _verdict(row: Any) -> str:
    if row["numbers"].startswith("Not measured"):
        return ""
    return f"**{row['verdict']}**. {row['numbers']}"


def reread_study() -> str:
    models: dict[str, list[ScoredPair]] = {}
    for pair in (*_pairs("reread"), *_pairs("paper-3b")):
        models.setdefault(short_name(pair.model).removesuffix("-Instruct"), []).append(pair)
    msp = [_auroc(pairs, "msp") for pairs in models.values()]
    rows = [
        ["Questions", *(f"{sum(len(p.wrong) for p in own):,}" for own in models.values()), ""],
        ["`msp`", *(percent(auroc.value) for auroc in (*msp, mean(msp)))],
    ]
    for name in ("reread", "stack-greedy", "stack", "ppl", "length"):
        gains = [
            _auroc(pairs, name) - base if name in pairs[0].scores else None
            for pairs, base in zip(models.values(), msp, strict=True)
        ]
        overall = mean(filter(None, gains)) if all(gains) else None
        rows.append(
            [f"`{name}`", *(_points(g, signed=True) if g else "" for g in (*gains, overall))]
        )
    return table(["", *models, "Mean"], rows)
