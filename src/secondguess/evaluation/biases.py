"""How far the results depend on the labeller, and the scores on the answer's length."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import kendalltau, rankdata

from secondguess.evaluation.cells import Cell
from secondguess.evaluation.metrics import kappa
from secondguess.outline import Outline


def label_agreement_frame(outline: Outline, found: list[Cell]) -> pd.DataFrame:
    """For two labels: Cohen's kappa of their flags, and Kendall's tau of their rankings."""
    rows = []
    for cell in found:
        values = pd.DataFrame(
            {
                label: {
                    d.name: cell.estimate(outline.metric, d.name, label).value
                    for d in outline.ranked
                }
                for label in cell.labels
            }
        )
        for pair in combinations(cell.labels, 2):
            both = values[[*pair]].dropna()
            tau = kendalltau(*both.to_numpy().T).statistic if len(both) > 1 else np.nan
            leaders = [both[label].idxmax() if len(both) else None for label in pair]
            agreement = kappa(*(cell.wrong[label].to_numpy(bool) for label in pair))
            rows.append((cell.model, cell.dataset, *pair, outline.metric, agreement, tau, *leaders))
    columns = "model dataset label other metric kappa tau leader other_leader"
    return pd.DataFrame(rows, columns=columns.split())


def lengths_frame(outline: Outline, found: list[Cell], facts: pd.DataFrame) -> pd.DataFrame:
    """Spearman's correlation with the answer's tokens. The resamples keep the whole set's ranks."""
    decoded = facts.set_index(["model", "dataset", "id"])["greedy_tokens"].sort_index()
    length, rows = outline.named("length"), []  # which leaves out a reasoning block
    for whole in found:
        for detector in outline.detectors:
            cell = whole.scored_by(detector.name)
            tokens = cell.scores[length] if length else decoded[cell.model, cell.dataset]
            both = np.stack([cell.score(detector.name), tokens[cell.scores.index].to_numpy()])
            both[:, np.isnan(both).any(0)] = np.nan
            r = cell.bootstrap.pearson(*rankdata(both, axis=1, nan_policy="omit"))
            rows.append((cell.model, cell.dataset, detector.name, r.value, *r.interval))
    return pd.DataFrame(rows, columns=["model", "dataset", "detector", "spearman", "low", "high"])
