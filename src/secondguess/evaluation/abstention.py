"""Choose the threshold that is deployed, and measure what abstaining at it buys."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.pairs import ScoredPair, by_detector
from secondguess.evaluation.selective import error_rate, in_full, is_gain, threshold_for
from secondguess.evaluation.threshold import knee
from secondguess.records import Bools, Floats

Goal = tuple[str, float]  # `error`, `precision`, `recall` or `coverage`, and its target
_COLUMNS = (
    "model dataset label detector rule target threshold coverage error low high share_wrong "
    "precision recall n"
)


@dataclass(frozen=True)
class Threshold:
    """`rule` is the goal that chose it, or `knee`. The value is NaN if there is no such score."""

    value: float
    rule: str = "knee"
    target: float = math.nan

    def keeps(self, score: Floats) -> Bools:
        """An undefined score is never kept."""
        return score <= self.value if self.rule == "knee" else score < self.value


def empirical_threshold(wrong: Bools, score: Floats, rule: str, target: float) -> float:
    """Return the threshold that just reaches a target on these answers, or NaN if none does.

    Precision and recall are of withholding wrong answers, and coverage is the share kept.
    """
    order = np.argsort(score)  # NaN last
    candidates = np.append(np.unique(score[np.isfinite(score)]), np.inf)
    kept = score[order].searchsorted(candidates)
    caught = wrong.sum() - np.append(0, wrong[order].cumsum())[kept]
    part, whole = {
        "coverage": (kept, len(score)),
        "recall": (caught, wrong.sum()),
        "precision": (caught, len(score) - kept),
    }[rule]
    reached = candidates[(part >= target * whole - 1e-9) & (whole > 0)]
    if not len(reached):
        return math.nan
    # Recall is reached by withholding everything, so it takes the threshold that keeps the most.
    return float(reached[-1] if rule == "recall" else reached[0])


def reaching(
    pair: ScoredPair, detector: str, label: str, goal: Goal, confidence: float
) -> Threshold:
    rule, target = goal
    if rule == "error":
        return Threshold(threshold_for(pair, detector, label, target, confidence), *goal)
    wrong = pair.wrong[label].to_numpy(bool)
    return Threshold(empirical_threshold(wrong, pair.score(detector), *goal), *goal)


def deployed(metadata: StudyMetadata, pair: ScoredPair, detector: str, label: str) -> Threshold:
    """Return the threshold of the study's goal, or of its lowest worthwhile error, or the knee."""
    goals = [("error", error) for error in metadata.errors if is_gain(pair, label, error)]
    for goal in [metadata.goal] if metadata.goal else goals:
        found = reaching(pair, detector, label, goal, metadata.confidence)
        if not math.isnan(found.value):
            return found
    return _label_free(pair.score(detector))


def without_labels(score: Floats, goal: Goal | None) -> Threshold:
    """Coverage is the one goal that needs no labels."""
    if goal and goal[0] == "coverage":
        value = empirical_threshold(np.zeros(len(score), bool), score, *goal)
        if not math.isnan(value):
            return Threshold(value, *goal)
    return _label_free(score)


def _label_free(score: Floats) -> Threshold:
    """A score with two values, such as a yes or a no, has no knee. Its lower value is kept."""
    values = np.unique(score[np.isfinite(score)])
    return Threshold(float(values[0]) if len(values) == 2 else knee(score))


def _row(threshold: Threshold, score: Floats) -> dict[str, object]:
    coverage = math.nan if math.isnan(threshold.value) else threshold.keeps(score).mean()
    chosen = {"rule": threshold.rule, "target": threshold.target}
    return chosen | {"threshold": in_full(threshold.value), "coverage": coverage, "n": len(score)}


def abstention_frame(
    metadata: StudyMetadata, pairs: Sequence[ScoredPair], unlabelled: pd.DataFrame
) -> pd.DataFrame:
    """Measure each detector's threshold on all questions, under the dataset's first label.

    `unlabelled` holds the scores of the pairs that have no labels.
    """
    rows: list[dict[str, object]] = []
    for pair, detector in by_detector(metadata, pairs):
        label, score = pair.labels[0], pair.score(detector)
        threshold, wrong = deployed(metadata, pair, detector, label), pair.wrong[label]
        row = _row(threshold, score) | {"label": label, "share_wrong": wrong.mean()}
        row |= {"model": pair.model, "dataset": pair.dataset, "detector": detector}
        if not math.isnan(threshold.value):
            kept = threshold.keeps(score)
            rate = error_rate(wrong.to_numpy(bool)[kept], pair.questions[kept])
            row |= dict(zip(("error", "low", "high"), rate, strict=True))
            withheld = pd.Series(~kept, wrong.index)
            row |= {"precision": wrong[withheld].mean(), "recall": withheld[wrong].mean()}
        rows.append(row)
    place = ["model", "dataset", "detector"]
    for key, scores in unlabelled.groupby(place, sort=False)["score"]:
        score = scores.to_numpy()
        threshold = without_labels(score, metadata.goal)
        rows.append(dict(zip(place, key, strict=True)) | _row(threshold, score))
    return pd.DataFrame(rows, columns=_COLUMNS.split())
