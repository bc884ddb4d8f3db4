"""This module measures how far results depend on the labeller, and scores on answer length."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import kendalltau, rankdata

from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.metrics import kappa
from secondguess.evaluation.pairs import ScoredPair, by_detector


def label_agreement_frame(metadata: StudyMetadata, pairs: list[ScoredPair]) -> pd.DataFrame:
    """Compare every two labels: their flags by Cohen's kappa, their rankings by Kendall's tau."""
    rows = []
    for pair in pairs:
        values = pd.DataFrame(index=[d.name for d in metadata.ranked])
        for label in pair.labels:
            values[label] = [pair.estimate(metadata.metric, n, label).value for n in values.index]
        for labels in combinations(pair.labels, 2):
            both = values[[*labels]].dropna()
            tau = kendalltau(*both.to_numpy().T).statistic if len(both) > 1 else np.nan
            leaders = [both[label].idxmax() if len(both) else None for label in labels]
            agreement = kappa(*(pair.wrong[label].to_numpy(bool) for label in labels))
            rows.append(
                (pair.model, pair.dataset, *labels, metadata.metric, agreement, tau, *leaders)
            )
    columns = "model dataset label other metric kappa tau leader other_leader"
    return pd.DataFrame(rows, columns=columns.split())


def lengths_frame(
    metadata: StudyMetadata, pairs: list[ScoredPair], answer_stats: pd.DataFrame
) -> pd.DataFrame:
    """Return Spearman's correlation with answer length. Resamples keep the whole set's ranks."""
    decoded = answer_stats.set_index(["model", "dataset", "id"])["greedy_tokens"].sort_index()
    length, rows = metadata.named("length"), []  # that detector leaves out a reasoning block
    for pair, detector in by_detector(metadata, pairs):
        tokens = pair.scores[length] if length else decoded[pair.model, pair.dataset]
        both = np.stack([pair.score(detector), tokens[pair.scores.index].to_numpy()])
        both[:, np.isnan(both).any(0)] = np.nan
        r = pair.bootstrap.pearson(*rankdata(both, axis=1, nan_policy="omit"))
        rows.append((pair.model, pair.dataset, detector, r.value, *r.interval))
    return pd.DataFrame(rows, columns=["model", "dataset", "detector", "spearman", "low", "high"])
