"""These detectors read the eigenvalues of the samples' vectors, from inner products alone."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import NonNegativeInt

from secondguess.detectors.registry import register
from secondguess.errors import UserError
from secondguess.records import Capability, Embeddings, Floats, Generation, Gram, Inspection

ALPHA = 1e-3
AIC_PAPER = "Li et al., 2026"
LLM_CHECK = "Sriramanan et al., 2024"
Positions = Literal["all", "answer"]
State = Literal["last", "predicting"]


def _eigenvalues(matrix: Floats) -> Floats:
    if not np.isfinite(matrix).all():  # a state overflowed float16
        return np.full(len(matrix), np.nan)
    return np.linalg.eigvalsh(matrix).clip(min=0)


def _row_centred(gram: Gram) -> Floats:
    """Return Z Zᵀ, after taking from each row of Z its own mean over the features."""
    return gram.products - gram.width * np.outer(gram.means, gram.means)


def _concentration(covariance: Floats) -> float:
    eigenvalues = _eigenvalues(covariance) + ALPHA
    return float(eigenvalues.max() / eigenvalues.sum())


def aic(states: ArrayLike) -> float:
    """Return the Answer-level Intrinsic Cognition of n samples' states (n, d), in [1/n, 1].

    It is the top eigenvalue's share in the samples' n x n covariance, as in the authors' code.

    >>> round(aic([[1, 2, 3, 6], [1, 2, 3, 6], [4, 0, 5, 1]]), 6)
    0.698999
    """
    rows = np.asarray(states, dtype=np.float64)
    if rows.ndim != 2 or rows.shape[0] < 1 or rows.shape[1] < 2:
        raise ValueError(f"states must have shape (n >= 1, d >= 2), not {rows.shape}")
    return aic_of(Gram.of(rows))


def aic_of(gram: Gram) -> float:
    return _concentration(_row_centred(gram) / (gram.width - 1))


def _as_planned(share: float, generation: Generation) -> float:
    """AIC is (1 + (n - 1) r) / n for n states that correlate by r. Spared samples keep that r."""
    drawn, spared = len(generation.scored_samples), generation.spared
    return share - spared * (1 - share) / ((drawn - 1) * (drawn + spared))


def couple(uncertainty: float, aic: float) -> float:
    """Raise an uncertainty as AIC falls: U / AIC, but U * AIC if U is negative.

    >>> couple(2.0, 0.5), couple(-2.0, 0.5)
    (4.0, -1.0)
    """
    if aic <= 0:
        raise ValueError(f"aic must be positive, not {aic}")
    return uncertainty / aic if uncertainty >= 0 else uncertainty * aic


def chosen_layer(layer: int | None, middle: int, last: int) -> int:
    if layer is not None and layer > last:
        raise UserError(f"The model has no layer {layer}. Choose one from 0 to {last}.")
    return middle if layer is None else layer


def _sample_states(generation: Generation, layer: int | None, state: State) -> Gram:
    gram = generation.last_states if state == "last" else generation.predicting_states
    layers = len(gram.means) - 1
    return gram.layer(chosen_layer(layer, layers // 2, layers)).take(generation.scored_samples)


@register(
    "aic", "AIC", AIC_PAPER, samples=2, deviation="It follows the authors' code, not their text."
)
def aic_detector(
    generation: Generation, *, layer: NonNegativeInt | None = None, state: State = "last"
) -> float:
    """1 - AIC, the top eigenvalue's share in the n x n covariance of the samples' states.

    `layer` is the middle one by default. `state: last` is the state after reading the last token,
    as the paper says; `predicting` is the one before it, which the authors' code reads.
    """
    return 1 - _as_planned(aic_of(_sample_states(generation, layer, state)), generation)


@register("aic-printed", "AIC (printed)", AIC_PAPER, samples=2)
def aic_printed(
    generation: Generation, *, layer: NonNegativeInt | None = None, state: State = "last"
) -> float:
    """1 - AIC by the paper's Algorithm 1: centred over the samples, with a d x d covariance."""
    gram = _sample_states(generation, layer, state)
    count = len(gram.means)
    centring = np.eye(count) - 1 / count
    # The d x d covariance has these eigenvalues, and zeros.
    eigenvalues = _eigenvalues(centring @ gram.products @ centring / (count - 1))
    return float(1 - (eigenvalues.max() + ALPHA) / (eigenvalues.sum() + gram.width * ALPHA))


@register(
    "aic-blackbox",
    "AIC (black-box)",
    AIC_PAPER,
    samples=2,
    deviation="The scaling is ours.",
    reads=Capability.TEXT,
)
def aic_blackbox(generation: Generation, embeddings: Embeddings) -> float:
    """1 - AIC of the samples' sentence embeddings, each scaled to unit variance.

    A unit-length vector's variance is near alpha, which flattens the ratio.
    """
    products = _row_centred(embeddings.gram.take(generation.scored_samples))
    deviations = np.sqrt(products.diagonal())
    return 1 - _as_planned(_concentration(products / np.outer(deviations, deviations)), generation)


@register("eigenscore", "EigenScore", "Chen et al., 2024", samples=2)
def eigenscore(
    generation: Generation,
    *,
    layer: NonNegativeInt | None = None,
    state: State = "last",
    scale: Literal["products", "covariance"] = "products",
) -> float:
    """The mean log of (eigenvalue + 0.001) of the inner products of the samples' centred states.

    `scale: covariance` divides by d - 1 and takes log10. With `state: predicting`, that is the
    variant in the INSIDE and AIC authors' code.
    """
    gram = _sample_states(generation, layer, state)
    if scale == "covariance":
        return float(np.log10(_eigenvalues(_row_centred(gram) / (gram.width - 1)) + ALPHA).mean())
    return float(np.log(_eigenvalues(_row_centred(gram)) + ALPHA).mean())


@register("hidden-score", "Hidden score", LLM_CHECK, deviation="The middle layer, with no sweep.")
def hidden_score(
    generation: Generation, inspection: Inspection, *, positions: Positions = "all"
) -> float:
    """`eigenscore`'s formula on the states of the prompt's and the answer's tokens."""
    spectrum = inspection.spectrum if positions == "all" else inspection.answer_spectrum
    return float(np.log(spectrum.astype(np.float64) + ALPHA).mean())
