"""Every file that follows from the bootstrap of the main results, which is so done only once."""

import pandas as pd

from secondguess.evaluation import biases, comparisons, curves
from secondguess.evaluation.cells import Cell
from secondguess.outline import Outline


def evaluate(outline: Outline, found: list[Cell]) -> dict[str, pd.DataFrame]:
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
    return {name: make(outline, found) for name, make in makers.items()}
