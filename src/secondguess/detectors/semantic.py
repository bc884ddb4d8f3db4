"""Detectors that weigh probabilities by meaning, as an NLI or similarity model judges it."""

import numpy as np

from secondguess.detectors.probability import logprobs
from secondguess.detectors.registry import register
from secondguess.records import (
    ENTAILMENT,
    NEUTRAL,
    Alternatives,
    Clusters,
    Floats,
    Generation,
    Relevance,
    Similarity,
)

SAR_TEMPERATURE = 1e-3


@register("se", "SE", "Kuhn et al., 2023, in the tutorial's form", samples=2)
def semantic_entropy(
    generation: Generation, clusters: Clusters, *, include_eos: bool = False
) -> float:
    """Minus the mean, over the samples, of the log of the summed probability of each one's cluster.

    Samples share a cluster if they entail each other, with the question before both.
    """
    samples = generation.scored_samples
    sequences = np.array([logprobs(generation.answers[i], include_eos).sum() for i in samples])
    member_of = clusters.of_answer[samples]
    return float(-np.mean([np.logaddexp.reduce(sequences[member_of == c]) for c in member_of]))


def _token_sar(token_logprobs: Floats, relevance: Floats) -> float:
    weights = relevance.astype(np.float64) if relevance.sum() > 0 else None
    return float(-np.average(token_logprobs.astype(np.float64), weights=weights))


@register("sar", "SAR", "Duan et al., 2024", samples=2)
def sar(generation: Generation, similarity: Similarity, relevance: Relevance) -> float:
    """Minus the mean of log(u_i + sum of S_ij u_j / 0.001 over the other samples j).

    log u is a sample's mean token log-probability, weighted by each token's relevance, and S is the
    similarity of question + answer.
    """
    samples = generation.scored_samples
    log_u = -np.array(
        [_token_sar(generation.answers[i].logprobs, relevance.of_answer[i]) for i in samples]
    )
    weights = similarity.matrix[np.ix_(samples, samples)].astype(np.float64) / SAR_TEMPERATURE
    np.fill_diagonal(weights, 1)
    with np.errstate(divide="ignore"):
        return float(-np.logaddexp.reduce(np.log(weights) + log_u, axis=1).mean())


@register("ccp", "CCP", "Fadeeva et al., 2024")
def ccp(generation: Generation, alternatives: Alternatives) -> float:
    """Minus the sum over tokens of log(entailing mass / entailing and contradicting mass).

    The masses are of the ten likeliest tokens, each compared with the chosen one by NLI.
    """
    probabilities = np.exp(generation.steps.top_logprobs[:-1].astype(np.float64))
    entailing = probabilities.sum(1, where=alternatives.labels == ENTAILMENT)
    decided = probabilities.sum(1, where=alternatives.labels != NEUTRAL)
    return float(np.log(decided / entailing).sum())
