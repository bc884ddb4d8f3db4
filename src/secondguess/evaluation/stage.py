"""One job makes every file that follows from the main bootstrap, so that it runs only once."""

import pandas as pd

from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation import biases, comparisons, curves
from secondguess.evaluation.pairs import ScoredPair


def evaluate(metadata: StudyMetadata, pairs: list[ScoredPair]) -> dict[str, pd.DataFrame]:
    makers = {
        "metrics": comparisons.metrics_frame,
        "comparisons": comparisons.comparisons_frame,
        "ranking": comparisons.ranking_frame,
        "task_metrics": comparisons.task_metrics_frame,
        "calibration": curves.calibration_frame,
        "reliability": curves.reliability_frame,
        "risk_coverage": curves.risk_coverage_frame,
        "label_agreement": biases.label_agreement_frame,
    }
    return {name: make(metadata, pairs) for name, make in makers.items()}
