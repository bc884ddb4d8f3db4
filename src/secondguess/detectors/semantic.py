"""These detectors weigh probabilities by meaning, as an NLI or similarity model judges it."""

from functools import partial

import numpy as np

from secondguess.detectors import registry
from secondguess.detectors.inputs import of_sample_pairs
from secondguess.detectors.probability import over_samples_with_logprobs, sample_logprobs
from secondguess.records import (
    ENTAILMENT,
    NEUTRAL,
    Alternatives,
    Capability,
    Clusters,
    Floats,
    Generation,
    Relevance,
    Similarity,
)

register = partial(registry.register, samples=2, reads=Capability.LOGPROBS)
SAR_TEMPERATURE = 1e-3
SAR_PAPER = "Duan et al., 2024"
_BY_POSITION = "A token is removed at its position, not wherever its text occurs."


@register("se", "SE", "Kuhn et al., 2023, in the tutorial's form")
@over_samples_with_logprobs(2)
def semantic_entropy(
    generation: Generation, clusters: Clusters, *, include_eos: bool = False
) -> float:
    """Minus the mean, over the samples, of the log of the summed probability of each one's cluster.

    Samples share a cluster if they entail each other.
    """
    sequences = sample_logprobs(generation, include_eos)
    member_of = clusters.of_answer[generation.scored_samples]
    masses = np.array([np.logaddexp.reduce(sequences[member_of == c]) for c in member_of])
    # The samples that adaptive sampling spared would have added to a mass as the others did.
    others = -np.expm1(sequences - masses) * generation.spared / (len(masses) - 1)
    return float(-np.mean(masses + np.log1p(others)))


@register("se-distinct", "SE (distinct)", "ours")
@over_samples_with_logprobs(2)
def semantic_entropy_distinct(
    generation: Generation, clusters: Clusters, *, include_eos: bool = False
) -> float:
    """`se`, with a sample that was drawn twice counted once in its cluster's probability."""
    samples = generation.scored_samples
    first = np.unique(samples, return_index=True)[1]
    sequences = sample_logprobs(generation, include_eos)[first]
    member_of = clusters.of_answer[samples]
    masses = [np.logaddexp.reduce(sequences[member_of[first] == c]) for c in member_of]
    return float(-np.mean(masses))


def _cluster_shares(generation: Generation, clusters: Clusters, weights: Floats | None) -> Floats:
    masses = np.bincount(clusters.of_answer[generation.scored_samples], weights)
    shares: Floats = masses[masses > 0] / masses.sum()
    return shares


@register("se-normalised", "SE (normalised)", "Farquhar et al., 2024")
@over_samples_with_logprobs(2)
def semantic_entropy_normalised(
    generation: Generation, clusters: Clusters, *, include_eos: bool = False
) -> float:
    """The entropy of the clusters, where a sample weighs exp(its mean token log-probability)."""
    weights = np.exp(sample_logprobs(generation, include_eos, mean=True))
    shares = _cluster_shares(generation, clusters, weights)
    return float(shares @ np.log(1 / shares))


@register("se-discrete", "SE (discrete)", "Farquhar et al., 2024", reads=Capability.TEXT)
def semantic_entropy_discrete(generation: Generation, clusters: Clusters) -> float:
    """The entropy of the clusters' shares of the samples."""
    shares = _cluster_shares(generation, clusters, None)
    return float(shares @ np.log(1 / shares))


@register("label-prob", "LabelProb", "Tian et al., 2023", reads=Capability.TEXT)
def label_prob(generation: Generation, clusters: Clusters) -> float:
    """1 - the largest cluster's share of the samples."""
    return float(1 - _cluster_shares(generation, clusters, None).max())


def _token_sar(token_logprobs: Floats, relevance: Floats) -> float:
    weights = relevance.astype(np.float64) if relevance.sum() > 0 else None
    return float(-np.average(token_logprobs.astype(np.float64), weights=weights))


def _sentence_sar(generation: Generation, similarity: Similarity, log_u: Floats) -> float:
    weights = of_sample_pairs(generation, similarity.matrix) / SAR_TEMPERATURE
    np.fill_diagonal(weights, 1)
    with np.errstate(divide="ignore"):
        return float(-np.logaddexp.reduce(np.log(weights) + log_u, axis=1).mean())


@register("token-sar", "TokenSAR", SAR_PAPER, samples=0, deviation=_BY_POSITION)
def token_sar(generation: Generation, own_relevance: Relevance) -> float:
    """Minus the answer's mean token log-probability, weighted by each token's relevance.

    That is 1 - the similarity of the answer to itself without the token.
    """
    return _token_sar(generation.greedy.logprobs, own_relevance.of_answer[0])


@register("sentence-sar", "SentenceSAR", SAR_PAPER)
@over_samples_with_logprobs(2)
def sentence_sar(
    generation: Generation, similarity: Similarity, *, include_eos: bool = False
) -> float:
    """Minus the mean of log(u_i + sum of S_ij u_j / 0.001 over the other samples j).

    u is a sample's probability, and S the similarity of two samples.
    """
    return _sentence_sar(generation, similarity, sample_logprobs(generation, include_eos))


@register("sar", "SAR", SAR_PAPER, deviation=_BY_POSITION)
@over_samples_with_logprobs(2)
def sar(generation: Generation, similarity: Similarity, relevance: Relevance) -> float:
    """`sentence-sar`, with exp(-`token-sar`) of a sample in place of its probability."""
    answers, samples = generation.answers, generation.scored_samples
    uncertainty = [_token_sar(answers[i].logprobs, relevance.of_answer[i]) for i in samples]
    return _sentence_sar(generation, similarity, -np.array(uncertainty))


def token_ccp(generation: Generation, alternatives: Alternatives) -> Floats:
    probabilities = np.exp(generation.steps.top_logprobs[:-1].astype(np.float64))
    entailing = probabilities.sum(1, where=alternatives.labels == ENTAILMENT)
    decided = probabilities.sum(1, where=alternatives.labels != NEUTRAL)
    uncertainty: Floats = np.log(decided / entailing)
    return uncertainty


@register(
    "ccp",
    "CCP",
    "Fadeeva et al., 2024",
    samples=0,
    deviation="It compares tokens, not words, as in the tutorial.",
    reads=Capability.TOP_LOGPROBS,
)
def ccp(generation: Generation, alternatives: Alternatives) -> float:
    """Minus the sum over tokens of log(entailing mass / entailing and contradicting mass).

    The masses are of the ten likeliest tokens, each compared with the chosen one by NLI.
    """
    return float(token_ccp(generation, alternatives).sum())
