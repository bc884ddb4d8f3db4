"""This module measures Pearson's r between AIC and the uncertainties that it is coupled with."""

import pandas as pd

from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.bootstrap import Estimate
from secondguess.evaluation.pairs import ScoredPair


def correlations(
    metadata: StudyMetadata, pairs: list[ScoredPair]
) -> dict[tuple[str, str, str], Estimate]:
    """Return r by model, dataset and detector. It is of AIC itself, while `aic` scores 1 - AIC."""
    return {
        (pair.model, pair.dataset, detector): pair.bootstrap.pearson(
            1 - pair.scores[str(metadata.named("aic"))].to_numpy(), pair.scores[detector].to_numpy()
        )
        for pair in pairs
        for detector in metadata.correlated
    }


def correlations_frame(metadata: StudyMetadata, pairs: list[ScoredPair]) -> pd.DataFrame:
    rows = [(*key, r.value, *r.interval) for key, r in correlations(metadata, pairs).items()]
    return pd.DataFrame(rows, columns=["model", "dataset", "detector", "r", "low", "high"])
