"""This module lines up scores and labels by question, for each (model, dataset) pair."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property

import pandas as pd

from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.bootstrap import Bootstrap, Estimate, Rejection
from secondguess.evaluation.calibration import NORMALISERS, held_out_confidence
from secondguess.evaluation.folds import folds_of
from secondguess.records import Floats, Ints
from secondguess.storage import store

METRICS = ("auroc", "prr", "prr_full", "pr_auc", "risk_area", "ece")
LOWER_IS_BETTER = ("risk_area", "ece")


@dataclass(frozen=True)
class Measures:
    """This holds one detector's measurements under one label."""

    metrics: dict[str, Estimate]
    risks: list[Estimate]  # at each of `COVERAGES`
    confidences: dict[str, Floats]  # by normaliser, as are the ECEs
    eces: dict[str, Estimate]


@dataclass(frozen=True)
class ScoredPair:
    """This holds one model's scores and labels on one dataset, and caches their metrics."""

    model: str
    dataset: str
    scores: pd.DataFrame  # a row per id, a column per detector
    quality: pd.DataFrame  # the same rows, a column per label in the study's order
    wrong: pd.DataFrame
    bootstrap: Bootstrap
    subsets: dict[str, "ScoredPair"]  # for a detector with a `limit`: the questions that it scored
    _oracles: dict[str, Rejection] = field(default_factory=dict)
    _measures: dict[tuple[str, str], Measures] = field(default_factory=dict)

    @property
    def labels(self) -> list[str]:
        return list(self.quality.columns)

    @cached_property
    def folds(self) -> Ints:
        return folds_of(self.scores.index)

    def scored_by(self, detector: str) -> "ScoredPair":
        return self.subsets.get(detector, self)

    def score(self, detector: str) -> Floats:
        return self.scores[detector].to_numpy()

    def auroc(self, detector: str, wrong: pd.Series) -> Estimate:
        return self.bootstrap.auroc(wrong.to_numpy(bool), self.score(detector))

    def oracle(self, label: str) -> Rejection:
        if label not in self._oracles:
            quality = self.quality[label].to_numpy()
            self._oracles[label] = self.bootstrap.rejection(quality, -quality)
        return self._oracles[label]

    def measures(self, detector: str, label: str) -> Measures:
        if (detector, label) not in self._measures:
            self._measures[detector, label] = self._measure(detector, label)
        return self._measures[detector, label]

    def _measure(self, detector: str, label: str) -> Measures:
        score, quality = self.score(detector), self.quality[label].to_numpy()
        rejection, oracle = self.bootstrap.rejection(quality, score), self.oracle(label)
        confidences = {
            name: held_out_confidence(name, quality, score, self.folds) for name in NORMALISERS
        }
        eces = {name: self.bootstrap.ece(quality, values) for name, values in confidences.items()}
        metrics = {
            "auroc": self.auroc(detector, self.wrong[label]),
            "prr": rejection.gain.share_of(oracle.gain),
            "prr_full": rejection.full_gain.share_of(oracle.full_gain),
            "pr_auc": self.bootstrap.pr_auc(self.wrong[label].to_numpy(bool), score),
            "risk_area": rejection.risk_area,
            "ece": eces["isotonic"],
        }
        return Measures(metrics, rejection.risks, confidences, eces)

    def estimate(self, metric: str, detector: str, label: str) -> Estimate:
        """Estimate a metric on the questions that the detector scored."""
        return self.scored_by(detector).measures(detector, label).metrics[metric]


def counted(metadata: StudyMetadata, labels: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of labels.parquet that the metrics use, as they use them.

    A file from before answers had a status and a group counts as distinct, answered questions.
    """
    labels = labels.assign(
        status=labels.get("status", "answered"), group=labels.get("group", labels["id"])
    )
    answered = labels["status"] == "answered"
    if metadata.unanswered == "skip":
        return labels[answered]
    return labels.assign(
        quality=labels["quality"].where(answered, 0.0), wrong=labels["wrong"].where(answered, True)
    )


def read_pairs(metadata: StudyMetadata, scores: store.File, labels: store.File) -> list[ScoredPair]:
    """Read the (model, dataset) pairs that have labels."""
    return list(line_up(metadata, store.read_frame(scores), store.read_frame(labels)))


def line_up(
    metadata: StudyMetadata, scores: pd.DataFrame, labels: pd.DataFrame
) -> Iterator[ScoredPair]:
    """Yield each labelled pair, with the questions that have all of its dataset's labels."""
    labels_of = dict(iter(labels.groupby(["model", "dataset"])))
    largest = max((rows["id"].nunique() for rows in labels_of.values()), default=1)
    bootstrap = cache(lambda n, dataset: Bootstrap(n, metadata.seed, dataset, largest=largest))
    for key, rows in scores.groupby(["model", "dataset"], sort=False):
        model, dataset = map(str, key)
        names = [label.name for label in metadata.labels_of(dataset)]
        if not names:
            continue
        quality, wrong = (
            labels_of[key].pivot(index="id", columns="label", values=name)[names].dropna()
            for name in ("quality", "wrong")
        )
        wide = rows.pivot(index="id", columns="detector", values="score").loc[quality.index]
        wrong = wrong.astype(bool)
        subsets = {}
        for name in (detector.name for detector in metadata.detectors if detector.limit):
            scored = wide.index.isin(rows["id"][rows["detector"] == name])
            frames = wide[scored], quality[scored], wrong[scored]
            subsets[name] = ScoredPair(
                model, dataset, *frames, bootstrap(scored.sum(), dataset), {}
            )
        yield ScoredPair(
            model, dataset, wide, quality, wrong, bootstrap(len(wide), dataset), subsets
        )


def by_detector(metadata: StudyMetadata, pairs: list[ScoredPair]) -> list[tuple[ScoredPair, str]]:
    """Return each pair with each detector's name, cut to the questions that the detector scored."""
    return [(pair.scored_by(d.name), d.name) for pair in pairs for d in metadata.detectors]
