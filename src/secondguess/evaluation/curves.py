"""This module computes risk-coverage curves, reliability diagrams and calibration errors."""

import numpy as np
import pandas as pd

from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.bootstrap import COVERAGES
from secondguess.evaluation.metrics import confidence_bins
from secondguess.evaluation.pairs import ScoredPair, by_detector

_KEY = ["model", "dataset", "detector", "label"]


def risk_coverage_frame(metadata: StudyMetadata, pairs: list[ScoredPair]) -> pd.DataFrame:
    """Return the curves under each dataset's first label. `oracle` is the best order's risk."""
    rows = []
    for pair, detector in by_detector(metadata, pairs):
        label = pair.labels[0]
        curves = COVERAGES, pair.rejection(detector, label).risks, pair.oracle(label).risks
        for coverage, risk, best in zip(*curves, strict=True):
            key = (pair.model, pair.dataset, detector, label)
            rows.append((*key, coverage, risk.value, *risk.interval, best.value))
    return pd.DataFrame(rows, columns=[*_KEY, "coverage", "risk", "low", "high", "oracle"])


def calibration_frame(metadata: StudyMetadata, pairs: list[ScoredPair]) -> pd.DataFrame:
    rows = [
        (pair.model, pair.dataset, detector, label, normaliser, ece.value, *ece.interval)
        for pair, detector in by_detector(metadata, pairs)
        for label in pair.labels
        for normaliser, ece in pair.calibration(detector, label).eces.items()
    ]
    return pd.DataFrame(rows, columns=[*_KEY, "normaliser", "ece", "low", "high"])


def reliability_frame(metadata: StudyMetadata, pairs: list[ScoredPair]) -> pd.DataFrame:
    """Return ECE's bins that hold an answer, under each dataset's first label."""
    rows = []
    for pair, detector in by_detector(metadata, pairs):
        label = pair.labels[0]
        key, quality = (pair.model, pair.dataset, detector, label), pair.quality[label].to_numpy()
        for normaliser, confidence in pair.calibration(detector, label).confidences.items():
            bins = confidence_bins(confidence)
            for in_bin in (bins == number for number in np.unique(bins)):
                means = confidence[in_bin].mean(), quality[in_bin].mean()
                rows.append((*key, normaliser, *means, in_bin.sum()))
    return pd.DataFrame(rows, columns=[*_KEY, "normaliser", "confidence", "quality", "n"])
