"""These detectors read the graph of the samples, whose edges say how alike two of them are."""

from functools import partial
from typing import Literal

import numpy as np

from secondguess.detectors import registry
from secondguess.detectors.consistency import between_samples
from secondguess.detectors.inputs import of_sample_pairs
from secondguess.records import (
    CONTRADICTION,
    ENTAILMENT,
    NEUTRAL,
    Capability,
    Entailment,
    Floats,
    Generation,
)

register = partial(registry.register, samples=2, reads=Capability.TEXT)
LIN = "Lin et al., 2024"
Affinity = Literal["entailment", "contradiction"]
ECCENTRICITY_CUT = 0.9
HEAT = 0.3
_DIGITS = 10  # an eigensolver's noise must not order questions whose samples all agree


def _by_nli(generation: Generation, entailment: Entailment, affinity: Affinity) -> Floats:
    judged = of_sample_pairs(generation, entailment.matrix)
    alike = judged[..., ENTAILMENT] if affinity == "entailment" else 1 - judged[..., CONTRADICTION]
    return (alike + alike.T) / 2


def _jaccard(first: str, second: str) -> float:
    left, right = set(first.lower().split()), set(second.lower().split())
    return len(left & right) / len(left | right)


def _laplacian(weights: Floats) -> Floats:
    degrees = weights.sum(1)
    normalised: Floats = weights / np.sqrt(np.outer(degrees, degrees))
    return np.eye(len(weights)) - normalised


def _eigval(weights: Floats) -> float:
    return round(float((1 - np.linalg.eigvalsh(_laplacian(weights))).clip(min=0).sum()), _DIGITS)


def _eccentricity(weights: Floats) -> float:
    values, vectors = np.linalg.eigh(_laplacian(weights))
    kept = vectors[:, values.round(_DIGITS) < ECCENTRICITY_CUT]
    return round(float(np.linalg.norm(kept - kept.mean(0))), _DIGITS)


@register("num-sem-sets", "NumSemSets", LIN)
def num_sem_sets(generation: Generation, entailment: Entailment) -> float:
    """How many groups form when samples join if entailment beats contradiction both ways."""
    judged = of_sample_pairs(generation, entailment.matrix)
    agrees = judged[..., ENTAILMENT] > judged[..., CONTRADICTION]
    reaches = agrees & agrees.T
    for _ in range(len(reaches).bit_length()):  # each squaring doubles the paths' length
        reaches = reaches @ reaches
    return len({row.tobytes() for row in reaches})


@register("eigval", "EigVal", LIN)
def eigval(
    generation: Generation, entailment: Entailment, *, affinity: Affinity = "entailment"
) -> float:
    """The sum of max(0, 1 - eigenvalue) over the graph's normalised Laplacian.

    An edge is the probability of entailment, or 1 - that of contradiction, in both directions.
    """
    return _eigval(_by_nli(generation, entailment, affinity))


@register("degmat", "DegMat", LIN)
def degmat(
    generation: Generation, entailment: Entailment, *, affinity: Affinity = "entailment"
) -> float:
    """1 - the mean edge of `eigval`'s graph."""
    return float(1 - _by_nli(generation, entailment, affinity).mean())


@register("eccentricity", "Eccentricity", LIN)
def eccentricity(
    generation: Generation, entailment: Entailment, *, affinity: Affinity = "entailment"
) -> float:
    """The norm of the centred eigenvectors of `eigval`'s Laplacian with eigenvalues under 0.9."""
    return _eccentricity(_by_nli(generation, entailment, affinity))


@register("eigval-jaccard", "EigVal (Jaccard)", LIN)
def eigval_jaccard(generation: Generation) -> float:
    """`eigval`, with the Jaccard overlap of lower-cased words as edges."""
    return _eigval(between_samples(generation, _jaccard))


@register("degmat-jaccard", "DegMat (Jaccard)", LIN)
def degmat_jaccard(generation: Generation) -> float:
    """`degmat` on that graph."""
    return float(1 - between_samples(generation, _jaccard).mean())


@register("eccentricity-jaccard", "Eccentricity (Jaccard)", LIN)
def eccentricity_jaccard(generation: Generation) -> float:
    """`eccentricity` on that graph."""
    return _eccentricity(between_samples(generation, _jaccard))


@register("kle", "Kernel language entropy", "Nikitin et al., 2024")
def kernel_language_entropy(generation: Generation, entailment: Entailment) -> float:
    """The von Neumann entropy, over log N, of the heat kernel (t = 0.3) scaled to a trace of 1.

    An edge is entailment + neutral / 2, summed over both directions.
    """
    judged = of_sample_pairs(generation, entailment.matrix)
    edges = judged[..., ENTAILMENT] + judged[..., NEUTRAL] / 2
    edges = edges + edges.T
    values, vectors = np.linalg.eigh(np.diag(edges.sum(1)) - edges)
    kernel = (vectors * np.exp(-HEAT * values)) @ vectors.T
    scales = np.sqrt(kernel.diagonal() * len(kernel))
    shares = np.linalg.eigvalsh(kernel / np.outer(scales, scales))
    shares = shares[shares > 0]
    return round(float(-(shares * np.log(shares)).sum() / np.log(len(kernel))), _DIGITS)


@register(
    "luq", "LUQ", "Zhang et al., 2024", deviation="Whole samples are compared, not their sentences."
)
def luq(generation: Generation, entailment: Entailment) -> float:
    """1 - the mean, over ordered pairs of samples, of entailment / (it + contradiction)."""
    judged = of_sample_pairs(generation, entailment.matrix)
    pairs = judged[~np.eye(len(judged), dtype=bool)]
    shares = pairs[:, CONTRADICTION] / (pairs[:, ENTAILMENT] + pairs[:, CONTRADICTION])
    return float(shares.mean())
