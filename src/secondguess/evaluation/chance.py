"""Test whether detectors beat chance, allowing for picking one from among them all.

AUROC and PRR are both a sum, over the answers, of a weight that follows from the score's rank
times a term that follows from the label. So shuffling the labels gives their exact distribution
under chance, however few answers are wrong and however many scores tie. Each detector is compared
with the best of all detectors on each shuffle (Westfall and Young's maxT).
"""

from collections.abc import Sequence

import numpy as np

from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.bootstrap import CROSS_FITTING, MAX_REJECTION
from secondguess.evaluation.metrics import tie_groups
from secondguess.evaluation.pairs import ScoredPair
from secondguess.records import Floats, Ints

SHUFFLES = 999
CHANCE = {"auroc": 0.5, "prr": 0.0}


def rank_weights(metric: str, score: Floats) -> Floats:
    """Return each answer's weight. They add up to 0, and tied scores share theirs."""
    ranks = np.arange(1.0, len(score) + 1)
    if metric == "auroc":
        by_rank = ranks
    else:  # PRR averages the k best answers' quality over the allowed k.
        rejected = max(int(MAX_REJECTION * len(score)), 1)
        shares = np.where(ranks > len(score) - rejected, 1 / ranks, 0) / rejected
        by_rank = shares[::-1].cumsum()[::-1]
    ties = tie_groups(score)
    weights: Floats = (np.bincount(np.sort(ties), by_rank) / np.bincount(ties))[
        ties
    ] - by_rank.mean()
    return weights


def label_terms(metric: str, pair: ScoredPair, label: str) -> Floats:
    """Return the terms whose product with `rank_weights` is the metric's lead over chance."""
    truth: Floats = (pair.wrong if metric == "auroc" else pair.quality)[label].to_numpy(float)
    if metric == "auroc":
        scale = truth.sum() * (len(truth) - truth.sum())
    else:
        scale = pair.oracle(label).gain.value
    return (truth - float(truth.mean())) / float(scale)


def _shuffled(
    terms: Floats, weights: Floats, questions: Ints, random: np.random.Generator
) -> Floats:
    """Return the sums under chance, (shuffles, detectors), for `weights` (answers, detectors).

    Whole questions swap their labels. What a detector tells apart among the answers to one
    question gets a random sign.
    """

    def by_question(columns: Floats) -> Floats:
        return np.column_stack([np.bincount(questions, column) for column in columns.T])

    totals = np.bincount(questions, terms)
    means = by_question(weights) / np.bincount(questions)[:, None]
    within = by_question(terms[:, None] * (weights - means[questions]))
    within = within[within.any(1)]
    between = np.stack([random.permutation(totals) @ means for _ in range(SHUFFLES)])
    signs = random.integers(2, size=(SHUFFLES, len(within)), dtype=np.int8) * 2 - 1
    sums: Floats = between + np.stack([row @ within for row in signs])
    return sums


def p_values(metadata: StudyMetadata, cells: Sequence[tuple[ScoredPair, list[str]]]) -> Floats:
    """Return each ranked detector's one-sided p-value for its mean over these pairs and labels."""
    random, metric, ranked = np.random.default_rng(metadata.seed), metadata.metric, metadata.ranked
    observed, shuffled = np.zeros(len(ranked)), np.zeros((SHUFFLES, len(ranked)))
    for pair, labels in cells:
        terms = np.sum([label_terms(metric, pair, label) for label in labels], 0)
        weights = np.column_stack([rank_weights(metric, pair.score(d.name)) for d in ranked])
        observed += terms @ weights
        shuffled += _shuffled(terms, weights, pair.questions, random)
    observed /= [CROSS_FITTING if detector.trained else 1 for detector in ranked]
    spread = shuffled.std(0)
    spread[spread < 1e-12] = np.inf  # of a constant score
    best = (shuffled / spread).max(1)
    reached: Floats = (best[:, None] >= observed / spread - 1e-9).sum(0)
    return (1 + reached) / (1 + SHUFFLES)
