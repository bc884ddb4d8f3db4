"""The label-free threshold is the knee of a score's empirical CDF."""

import math

import numpy as np
import pandas as pd

from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.pairs import ScoredPair, by_detector
from secondguess.records import Floats


def knee(score: Floats) -> float:
    """Return the score where the CDF, scaled to the unit square, lies farthest from the diagonal.

    That is the extreme of Kneedle's difference curve (Satopaa et al., 2011). Kneedle itself stops
    at the first local maximum, which on an empirical CDF is sampling noise.
    """
    values, counts = np.unique(score[np.isfinite(score)], return_counts=True)
    if len(values) < 3:
        return math.nan
    cumulative = counts.cumsum()
    x = (values - values[0]) / (values[-1] - values[0])
    y = (cumulative - cumulative[0]) / (cumulative[-1] - cumulative[0])
    return float(values[np.abs(y - x).argmax()])


def thresholds_frame(
    metadata: StudyMetadata, pairs: list[ScoredPair], unlabelled: pd.DataFrame
) -> pd.DataFrame:
    """Measure each knee as a threshold that flags the scores above it, and the undefined ones."""
    rows: list[dict[str, object]] = []
    for pair, detector in by_detector(metadata, pairs):
        score = pair.score(detector)
        threshold = knee(score)
        flags = np.nan if math.isnan(threshold) else 1.0 - (score <= threshold)
        flagged = pd.Series(flags, pair.scores.index)
        for label, wrong in pair.wrong.items():
            rows.append(
                {"model": pair.model, "dataset": pair.dataset, "detector": detector}
                | {"label": label, "threshold": threshold, "share_wrong": wrong.mean()}
                | {"precision": wrong[flagged == 1].mean(), "recall": flagged[wrong].mean()}
                | {"coverage": 1 - flagged.mean(), "false_alarms": flagged[~wrong].mean()}
            )
    for model, dataset in metadata.unlabelled:
        of_pair = unlabelled[(unlabelled["model"] == model) & (unlabelled["dataset"] == dataset)]
        for name in (detector.name for detector in metadata.detectors):
            group = of_pair["score"][of_pair["detector"] == name]
            threshold = knee(group.to_numpy())
            kept = math.nan if math.isnan(threshold) else (group <= threshold).mean()
            key = {"model": model, "dataset": dataset, "detector": name}
            rows.append(key | {"threshold": threshold, "coverage": kept})
    columns = (
        "model dataset detector label threshold precision recall coverage false_alarms share_wrong"
    )
    return pd.DataFrame(rows, columns=columns.split())
