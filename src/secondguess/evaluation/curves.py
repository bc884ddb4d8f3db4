"""Risk-coverage curves, reliability diagrams and each normaliser's calibration error."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from secondguess.evaluation.bootstrap import COVERAGES
from secondguess.evaluation.cells import Cell
from secondguess.evaluation.metrics import confidence_bins
from secondguess.outline import Outline

_PLACE = ["model", "dataset", "detector", "label"]


def _each(outline: Outline, found: list[Cell]) -> Iterator[tuple[Cell, str]]:
    return ((cell.scored_by(d.name), d.name) for cell in found for d in outline.detectors)


def risk_coverage_frame(outline: Outline, found: list[Cell]) -> pd.DataFrame:
    """Under each dataset's first label. `oracle` is the risk of the best possible order."""
    rows = []
    for cell, detector in _each(outline, found):
        label = cell.labels[0]
        curves = COVERAGES, cell.measures(detector, label).risks, cell.oracle(label).risks
        for coverage, risk, best in zip(*curves, strict=True):
            place = (cell.model, cell.dataset, detector, label)
            rows.append((*place, coverage, risk.value, *risk.interval, best.value))
    return pd.DataFrame(rows, columns=[*_PLACE, "coverage", "risk", "low", "high", "oracle"])


def calibration_frame(outline: Outline, found: list[Cell]) -> pd.DataFrame:
    rows = [
        (cell.model, cell.dataset, detector, label, normaliser, ece.value, *ece.interval)
        for cell, detector in _each(outline, found)
        for label in cell.labels
        for normaliser, ece in cell.measures(detector, label).eces.items()
    ]
    return pd.DataFrame(rows, columns=[*_PLACE, "normaliser", "ece", "low", "high"])


def reliability_frame(outline: Outline, found: list[Cell]) -> pd.DataFrame:
    """ECE's bins that hold an answer, under each dataset's first label."""
    rows = []
    for cell, detector in _each(outline, found):
        label = cell.labels[0]
        place, quality = (cell.model, cell.dataset, detector, label), cell.quality[label].to_numpy()
        for normaliser, confidence in cell.measures(detector, label).confidences.items():
            bins = confidence_bins(confidence)
            for own in (bins == number for number in np.unique(bins)):
                means = confidence[own].mean(), quality[own].mean()
                rows.append((*place, normaliser, *means, own.sum()))
    return pd.DataFrame(rows, columns=[*_PLACE, "normaliser", "confidence", "quality", "n"])
