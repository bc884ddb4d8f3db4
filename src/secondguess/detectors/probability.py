"""Detectors that read token probabilities alone."""

from typing import Literal

import numpy as np

from secondguess.detectors.registry import register
from secondguess.records import Answer, Floats, Generation


def logprobs(answer: Answer, include_eos: bool) -> Floats:
    """In float64. An answer that was cut off has no stop token to include."""
    stop = [answer.stop_logprob] if include_eos and answer.stop_logprob is not None else []
    return np.array([*answer.logprobs, *stop], dtype=np.float64)


@register("length", "Length", "a baseline")
def length(generation: Generation) -> float:
    """The number of tokens in the answer."""
    return len(generation.greedy.tokens)


@register("msp", "MSP", "the tutorial's sequence probability")
def msp(generation: Generation, *, include_eos: bool = False) -> float:
    """Minus the sum of the answer's token log-probabilities."""
    return float(-logprobs(generation.greedy, include_eos).sum())


@register("ppl", "PPL", "Ren et al., 2022")
def ppl(generation: Generation, *, include_eos: bool = False) -> float:
    """Minus the mean token log-probability. It is not exponentiated, as in the authors' code."""
    return float(-logprobs(generation.greedy, include_eos).mean())


@register("energy", "Energy", "Liu et al., 2020")
def energy(generation: Generation, *, include_eos: bool = False) -> float:
    """Minus the mean, over the answer's steps, of the logsumexp of the raw logits."""
    steps = len(logprobs(generation.greedy, include_eos))
    return float(-generation.steps.logsumexp[:steps].mean(dtype=np.float64))


@register("lne", "LNE", "Malinin and Gales, 2021", samples=1)
def lne(
    generation: Generation,
    *,
    token: Literal["sampled", "largest"] = "sampled",
    include_eos: bool = False,
) -> float:
    """Minus the mean, over the samples, of each one's mean token log-probability.

    `token: largest` is the AIC authors' variant. It reads the top probability of the processed
    sampling distribution in place of the sampled token's, and never the stop token's step.
    """
    answers = [generation.answers[index] for index in generation.scored_samples]
    if token == "largest":
        return float(-np.mean([a.largest_processed.mean(dtype=np.float64) for a in answers]))
    return float(-np.mean([logprobs(answer, include_eos).mean() for answer in answers]))
