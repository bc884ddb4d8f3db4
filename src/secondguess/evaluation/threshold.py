"""The label-free threshold: the knee of a score's empirical CDF."""

import math

import numpy as np
import pandas as pd

from secondguess.evaluation.cells import Cell
from secondguess.outline import Outline
from secondguess.records import Floats


def knee(score: Floats) -> float:
    """Where the CDF, scaled to the unit square, lies farthest from the diagonal.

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


def thresholds_frame(outline: Outline, found: list[Cell], scores: pd.DataFrame) -> pd.DataFrame:
    """An answer is flagged if its score is above the threshold or undefined, and otherwise kept."""
    rows: list[dict[str, object]] = []
    for whole in found:
        for detector in outline.detectors:
            cell = whole.scored_by(detector.name)
            score = cell.score(detector.name)
            threshold = knee(score)
            flagged = pd.Series(
                np.nan if math.isnan(threshold) else 1.0 - (score <= threshold), cell.scores.index
            )
            for label in cell.labels:
                wrong = cell.wrong[label].astype(bool)
                rows.append(
                    {"model": cell.model, "dataset": cell.dataset, "detector": detector.name}
                    | {"label": label, "threshold": threshold}
                    | {"precision": wrong[flagged == 1].mean(), "recall": flagged[wrong].mean()}
                    | {"coverage": 1 - flagged.mean(), "false_alarms": flagged[~wrong].mean()}
                    | {"share_wrong": wrong.mean()}
                )
    for model, dataset in outline.unlabelled:
        own = scores[(scores["model"] == model) & (scores["dataset"] == dataset)]
        for name, group in own.groupby("detector", sort=False)["score"]:
            threshold = knee(group.to_numpy())
            kept = math.nan if math.isnan(threshold) else (group <= threshold).mean()
            place = {"model": model, "dataset": dataset, "detector": name}
            rows.append(place | {"threshold": threshold, "coverage": kept})
    columns = (
        "model dataset detector label threshold precision recall coverage false_alarms share_wrong"
    )
    return pd.DataFrame(rows, columns=columns.split())
