"""This module measures AUROC along each swept setting, and over the labels' thresholds."""

import pandas as pd

from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.bootstrap import Estimate
from secondguess.evaluation.pairs import ScoredPair

Curves = dict[str, dict[float, dict[str, Estimate]]]  # by axis, value and detector
_POINT = ["axis", "setting", "detector"]
_COLUMNS = "model dataset axis setting detector label metric value low high n n_wrong"


def _swept_pair(metadata: StudyMetadata, pairs: list[ScoredPair]) -> ScoredPair:
    return next(pair for pair in pairs if (pair.model, pair.dataset) == metadata.swept[:2])


def _counted(pair: ScoredPair, sweeps: pd.DataFrame) -> pd.DataFrame:
    """Count the rows as the other metrics do. If the pair keeps unanswered ones, they are wrong."""
    rows = sweeps[sweeps["id"].isin(pair.scores.index)]
    return rows.assign(wrong=rows["wrong"].astype(bool) | rows["id"].isin(pair.unanswered))


def curves(metadata: StudyMetadata, pairs: list[ScoredPair], sweeps: pd.DataFrame) -> Curves:
    result: Curves = {}
    if sweeps.empty:
        return result
    pair = _swept_pair(metadata, pairs)
    for (axis, setting, detector), rows in _counted(pair, sweeps).groupby(_POINT, sort=False):
        aligned = rows.set_index("id").loc[pair.scores.index]
        estimate = pair.bootstrap.auroc(aligned["wrong"].to_numpy(), aligned["score"].to_numpy())
        if detector in pair.trained:
            estimate = estimate.cross_fitted()
        curve = result.setdefault(str(axis), {})
        curve.setdefault(float(str(setting)), {})[str(detector)] = estimate
    return result


def sweep_metrics_frame(
    metadata: StudyMetadata, pairs: list[ScoredPair], sweeps: pd.DataFrame
) -> pd.DataFrame:
    if not pairs:
        return pd.DataFrame(columns=_COLUMNS.split())
    pair = _swept_pair(metadata, pairs)
    points = []
    wrong_counts = _counted(pair, sweeps).groupby(_POINT)["wrong"].sum().to_dict()
    for axis, curve in curves(metadata, pairs, sweeps).items():
        for setting, estimates in curve.items():
            for detector, estimate in estimates.items():
                count = wrong_counts[axis, setting, detector]
                points.append((axis, setting, detector, metadata.swept[2], estimate, count))
    for label, cuts in metadata.thresholds.items():
        for cut in cuts:
            wrong = pair.quality[label] < cut
            for d in metadata.ranked:
                estimate = pair.auroc(d.name, wrong)
                points.append(("threshold", cut, d.name, label, estimate, wrong.sum()))
    rows = [
        (pair.model, pair.dataset, *key, "auroc", e.value, *e.interval, len(pair.scores), count)
        for *key, e, count in points
    ]
    return pd.DataFrame(rows, columns=_COLUMNS.split())
