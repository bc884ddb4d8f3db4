"""Pearson's r of AIC against the uncertainties that it is coupled with."""

import pandas as pd

from secondguess.evaluation.bootstrap import Estimate
from secondguess.evaluation.cells import Cell
from secondguess.outline import Outline


def correlations(outline: Outline, found: list[Cell]) -> dict[tuple[str, str, str], Estimate]:
    """By model, dataset and detector. The detector `aic` scores 1 - AIC, and r is of AIC itself."""
    return {
        (cell.model, cell.dataset, detector): cell.bootstrap.pearson(
            1 - cell.scores[str(outline.named("aic"))].to_numpy(), cell.scores[detector].to_numpy()
        )
        for cell in found
        for detector in outline.correlated
    }


def correlations_frame(outline: Outline, found: list[Cell]) -> pd.DataFrame:
    rows = [(*place, r.value, *r.interval) for place, r in correlations(outline, found).items()]
    return pd.DataFrame(rows, columns=["model", "dataset", "detector", "r", "low", "high"])
