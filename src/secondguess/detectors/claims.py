"""These detectors score each of an answer's claims from its own tokens or its own text."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pydantic import NonNegativeInt

from secondguess.config import Fraction
from secondguess.detectors.attention import Idf, propagated_uncertainty, self_attention
from secondguess.detectors.consistency import contradictions
from secondguess.detectors.registry import for_claims
from secondguess.detectors.semantic import token_ccp
from secondguess.detectors.spectral import aic_of
from secondguess.records import (
    Alternatives,
    Echoes,
    Floats,
    Generation,
    Inspection,
    Keywords,
    Relevance,
    Support,
    Verdicts,
)

_FADEEVA = "Fadeeva et al., 2024"
_FUTURE_WORK = "ours: the AIC paper leaves it as future work"
_BY_SENTENCE = "A word gets its sentence's score."


def _over_tokens(generation: Generation, values: Floats, reduce: Callable[..., Any]) -> Floats:
    return np.array([reduce(values[c.tokens].astype(np.float64)) for c in generation.claims])


@for_claims("msp", source=_FADEEVA)
def msp(generation: Generation) -> Floats:
    """Minus the sum of the claim's token log-probabilities."""
    return _over_tokens(generation, -generation.greedy.logprobs, np.sum)


@for_claims("ppl", source=_FADEEVA)
def ppl(generation: Generation) -> Floats:
    """Minus their mean."""
    return _over_tokens(generation, -generation.greedy.logprobs, np.mean)


@for_claims("max-entropy", source=_FADEEVA)
def max_entropy(generation: Generation) -> Floats:
    """The largest entropy among the claim's steps."""
    return _over_tokens(generation, generation.steps.entropy, np.max)


@for_claims("ccp", deviation="It compares bare tokens.")
def ccp(generation: Generation, claim_alternatives: Alternatives) -> Floats:
    """The answer-level sum over the claim's tokens, to which English stop words add nothing."""
    return _over_tokens(generation, token_ccp(generation, claim_alternatives), np.sum)


@for_claims(
    "token-sar", deviation="A token's relevance is to its sentence, not to the whole answer."
)
def token_sar(generation: Generation, claim_relevance: Relevance) -> Floats:
    """Minus the sum of the claim's token log-probabilities, each times its share of relevance."""
    weighted = -generation.greedy.logprobs * claim_relevance.of_answer[0]
    return _over_tokens(generation, weighted, np.sum)


@for_claims("focus", background=None, deviation="idf comes from the dataset's other questions.")
def focus(
    generation: Generation,
    inspection: Inspection,
    keywords: Keywords,
    fitted: Idf | None,
    *,
    gamma: Fraction = 0.9,
) -> Floats | None:
    """The mean of Focus's f over the claim's tokens."""
    if fitted is None:
        return None
    uncertainty, _ = propagated_uncertainty(generation, inspection, keywords, fitted, gamma)
    return _over_tokens(generation, uncertainty, np.mean)


@for_claims("attention-score", deviation="")
def attention_score(
    generation: Generation, inspection: Inspection, *, layer: NonNegativeInt | None = None
) -> Floats:
    """Minus the mean log of the attention that the claim's tokens pay themselves."""
    return _over_tokens(generation, -self_attention(inspection, layer)[1], np.mean)


@for_claims("p-true", deviation=_BY_SENTENCE)
def p_true(generation: Generation, claim_verdicts: Verdicts) -> Floats:
    """Minus the log of P(true) / (P(true) + P(false)), when shown the question and the claim."""
    uncertainty: Floats = np.logaddexp(0, -claim_verdicts.log_odds)
    return uncertainty


@for_claims("selfcheck-nli", deviation=_BY_SENTENCE)
def selfcheck_nli(generation: Generation, claim_support: Support) -> Floats:
    """The mean over the samples of contradiction / (contradiction + entailment)."""
    shares: Floats = contradictions(generation, claim_support).mean(1)
    return shares


@for_claims("aic", title="Claim AIC (ours)", source=_FUTURE_WORK, samples=1, deviation="")
def aic(generation: Generation, claim_echoes: Echoes) -> Floats:
    """1 - AIC of the claim's mean middle-layer state and its echo in each sample.

    The echo is the mean over a stretch as long as the claim: the one that lies nearest to it. A
    claim that every sample repeats, in any place and wording, has one direction and an AIC of 1.
    """
    return np.array([1 - aic_of(gram) for gram in claim_echoes.of_claim])
