"""This module lines up scores and labels by question, for each (model, dataset) pair."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
import pandas as pd

from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.bootstrap import Bootstrap, Estimate, Rejection
from secondguess.evaluation.calibration import NORMALISERS, held_out_confidence
from secondguess.evaluation.folds import FOLDS, numbered
from secondguess.records import Floats, Ints
from secondguess.storage import store

METRICS = ("auroc", "prr", "prr_full", "pr_auc", "risk_area", "ece")
LOWER_IS_BETTER = ("risk_area", "ece")


@dataclass(frozen=True)
class Calibration:
    """This holds one detector's held-out confidences and their errors, by normaliser."""

    confidences: dict[str, Floats]
    eces: dict[str, Estimate]


@dataclass(frozen=True)
class ScoredPair:
    """This holds one model's scores and labels on one dataset, and caches their metrics."""

    model: str
    dataset: str
    scores: pd.DataFrame  # a row per id, a column per detector
    quality: pd.DataFrame  # the same rows, a column per label in the study's order
    wrong: pd.DataFrame
    groups: pd.Series  # the same rows: equal questions have one name
    bootstrap: Bootstrap
    trained: frozenset[str]  # the detectors whose scores are cross-fitted on these labels
    # For a detector with a `limit`: the questions that it scored.
    subsets: dict[str, "ScoredPair"] = field(default_factory=dict)
    unanswered: frozenset[str] = frozenset()  # the ids that were declined, empty or failed
    _oracles: dict[str, Rejection] = field(default_factory=dict)
    _rejections: dict[tuple[str, str], Rejection] = field(default_factory=dict)
    _calibrations: dict[tuple[str, str], Calibration] = field(default_factory=dict)
    _estimates: dict[tuple[str, str, str], Estimate] = field(default_factory=dict)

    @property
    def labels(self) -> list[str]:
        return list(self.quality.columns)

    @cached_property
    def folds(self) -> Ints:
        return self.questions % FOLDS

    @cached_property
    def questions(self) -> Ints:
        """This gives each answer the number of its question, in no meaningful order."""
        return numbered(self.groups)

    @property
    def question_count(self) -> int:
        return int(self.questions.max(initial=-1)) + 1

    def scored_by(self, detector: str) -> "ScoredPair":
        return self.subsets.get(detector, self)

    def score(self, detector: str) -> Floats:
        return self.scores[detector].to_numpy()

    def auroc(self, detector: str, wrong: pd.Series) -> Estimate:
        estimate = self.bootstrap.auroc(wrong.to_numpy(bool), self.score(detector))
        return estimate.cross_fitted() if detector in self.trained else estimate

    def oracle(self, label: str) -> Rejection:
        if label not in self._oracles:
            quality = self.quality[label].to_numpy()
            self._oracles[label] = self.bootstrap.rejection(quality, -quality)
        return self._oracles[label]

    def rejection(self, detector: str, label: str) -> Rejection:
        if (detector, label) not in self._rejections:
            quality, score = self.quality[label].to_numpy(), self.score(detector)
            self._rejections[detector, label] = self.bootstrap.rejection(quality, score)
        return self._rejections[detector, label]

    def calibration(self, detector: str, label: str) -> Calibration:
        if (detector, label) not in self._calibrations:
            quality, score = self.quality[label].to_numpy(), self.score(detector)
            confidences = {
                name: held_out_confidence(name, quality, score, self.folds) for name in NORMALISERS
            }
            eces = {name: self.bootstrap.ece(quality, own) for name, own in confidences.items()}
            self._calibrations[detector, label] = Calibration(confidences, eces)
        return self._calibrations[detector, label]

    def _estimate(self, metric: str, detector: str, label: str) -> Estimate:
        if metric == "auroc":
            return self.auroc(detector, self.wrong[label])
        if metric == "ece":
            return self.calibration(detector, label).eces["isotonic"]
        if metric == "pr_auc":
            found = self.bootstrap.pr_auc(self.wrong[label].to_numpy(bool), self.score(detector))
        else:
            rejection, oracle = self.rejection(detector, label), self.oracle(label)
            found = {
                "prr": rejection.gain.share_of(oracle.gain),
                "prr_full": rejection.full_gain.share_of(oracle.full_gain),
                "risk_area": rejection.risk_area,
            }[metric]
        if detector in self.trained:
            return found.cross_fitted(-math.inf if metric in {"prr", "prr_full"} else 0)
        return found

    def estimate(self, metric: str, detector: str, label: str) -> Estimate:
        """Estimate a metric on the questions that the detector scored."""
        pair, key = self.scored_by(detector), (metric, detector, label)
        if key not in pair._estimates:
            pair._estimates[key] = pair._estimate(*key)
        return pair._estimates[key]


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


def unlabelled_scores(
    metadata: StudyMetadata, scores: pd.DataFrame, answer_stats: pd.DataFrame
) -> pd.DataFrame:
    """Return the scores of the pairs without labels, for the answers that count."""
    answers = answer_stats.merge(pd.DataFrame(metadata.unlabelled, columns=["model", "dataset"]))
    if metadata.unanswered == "skip" and "status" in answers:
        answers = answers[answers["status"] == "answered"]
    return scores.merge(answers[["model", "dataset", "id"]])


def read_pairs(metadata: StudyMetadata, scores: store.File, labels: store.File) -> list[ScoredPair]:
    """Read the (model, dataset) pairs that have labels."""
    return list(line_up(metadata, store.read_frame(scores), store.read_frame(labels)))


def line_up(
    metadata: StudyMetadata,
    scores: pd.DataFrame,
    labels: pd.DataFrame,
    of_all_seeds: pd.DataFrame | None = None,
) -> Iterator[ScoredPair]:
    """Yield each labelled pair, with the answers that count and have all of its labels.

    With the labels `of_all_seeds`, every seed gets the same resamples, whatever it declined.
    """
    labels = labels.assign(status=labels.get("status", "answered"))
    labelled = dict(iter(labels.groupby(["model", "dataset"])))
    counts = (labels if of_all_seeds is None else of_all_seeds).groupby(["model", "dataset"])["id"]
    largest = max(counts.nunique(), default=1)
    answers = {key: _by_answer(metadata, rows) for key, rows in labelled.items()}
    asked = {key: own[2] for key, own in answers.items()}
    if of_all_seeds is not None and "seed" in of_all_seeds:
        for key, rows in of_all_seeds.groupby(["model", "dataset"]):
            asked[key] = pd.concat(_by_answer(metadata, own)[2] for _, own in rows.groupby("seed"))
    trained = frozenset(detector.name for detector in metadata.detectors if detector.trained)

    @cache
    def resamples(dataset: str) -> tuple[pd.Index, Bootstrap]:
        """Models may decline different questions, and still share the dataset's resamples."""
        groups = {name for key, own in asked.items() if key[1] == dataset for name in own}
        return pd.Index(sorted(groups)), Bootstrap(len(groups), metadata.seed, dataset, largest)

    for key, rows in scores.groupby(["model", "dataset"], sort=False):
        if key not in answers:
            continue
        (model, dataset), (quality, wrong, groups) = map(str, key), answers[key]
        wide = rows.pivot(index="id", columns="detector", values="score").loc[quality.index]
        names, bootstrap = resamples(dataset)
        frames, questions = (wide, quality, wrong, groups), names.get_indexer(pd.Index(groups))
        judged = labelled[key]
        unanswered = frozenset(judged["id"][judged["status"] != "answered"])
        own_resamples = bootstrap.of(questions)
        pair = ScoredPair(model, dataset, *frames, own_resamples, trained, unanswered=unanswered)
        for name in (detector.name for detector in metadata.detectors if detector.limit):
            ids = rows["id"][rows["detector"] == name]
            scored = wide.index.isin(ids)
            own = wide[scored], quality[scored], wrong[scored], groups[scored]
            distinct = np.unique(asked[key][asked[key].index.isin(ids)].to_numpy(str))
            questions = distinct.searchsorted(own[3].to_numpy(str))
            few = Bootstrap(len(distinct), metadata.seed, dataset, largest).of(questions)
            pair.subsets[name] = ScoredPair(model, dataset, *own, few, trained)
        yield pair


def _by_answer(
    metadata: StudyMetadata, labels: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame, pd.Series]:
    """Return one pair's qualities, its flags of wrong answers and its groups, by id."""
    names, rows = labels["label"].unique(), counted(metadata, labels)
    quality, wrong = (
        rows.pivot(index="id", columns="label", values=name).reindex(columns=names).dropna()
        for name in ("quality", "wrong")
    )
    groups = rows.drop_duplicates("id").set_index("id")["group"][quality.index]
    return quality, wrong.astype(bool), groups


def by_detector(
    metadata: StudyMetadata, pairs: Sequence[ScoredPair]
) -> list[tuple[ScoredPair, str]]:
    """Return each pair with each detector's name, cut to the questions that the detector scored."""
    return [(pair.scored_by(d.name), d.name) for pair in pairs for d in metadata.detectors]
