"""AUROC along Figure 2's axes and over Table 4's thresholds."""

import pandas as pd

from secondguess.evaluation.bootstrap import Estimate
from secondguess.evaluation.cells import Cell
from secondguess.outline import Outline

Curves = dict[str, dict[float, dict[str, Estimate]]]  # by axis, value and detector
_COLUMNS = "model dataset axis setting detector label metric value low high n n_wrong"


def _swept_cell(outline: Outline, found: list[Cell]) -> Cell:
    return next(cell for cell in found if (cell.model, cell.dataset) == outline.swept[:2])


def curves(outline: Outline, found: list[Cell], sweeps: pd.DataFrame) -> Curves:
    result: Curves = {}
    if sweeps.empty:
        return result
    cell = _swept_cell(outline, found)
    for (axis, setting, detector), rows in sweeps.groupby(
        ["axis", "setting", "detector"], sort=False
    ):
        aligned = rows.set_index("id").loc[cell.scores.index]
        estimate = cell.bootstrap.auroc(aligned["wrong"].to_numpy(), aligned["score"].to_numpy())
        result.setdefault(str(axis), {}).setdefault(float(str(setting)), {})[str(detector)] = (
            estimate
        )
    return result


def sweep_metrics_frame(outline: Outline, found: list[Cell], sweeps: pd.DataFrame) -> pd.DataFrame:
    if not found:
        return pd.DataFrame(columns=_COLUMNS.split())
    cell = _swept_cell(outline, found)
    points = []
    wrong_counts = sweeps.groupby(["axis", "setting", "detector"])["wrong"].sum().to_dict()
    for axis, curve in curves(outline, found, sweeps).items():
        for setting, estimates in curve.items():
            for detector, estimate in estimates.items():
                count = wrong_counts[axis, setting, detector]
                points.append((axis, setting, detector, outline.swept[2], estimate, count))
    for label, cuts in outline.thresholds.items():
        for cut in cuts:
            wrong = cell.quality[label] < cut
            for d in outline.ranked:
                points.append(
                    ("threshold", cut, d.name, label, cell.auroc(d.name, wrong), wrong.sum())
                )
    rows = [
        (cell.model, cell.dataset, *place, "auroc", e.value, *e.interval, len(cell.scores), count)
        for *place, e, count in points
    ]
    return pd.DataFrame(rows, columns=_COLUMNS.split())
