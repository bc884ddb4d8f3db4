"""These detectors learn from labels. This module says what each reads, and `supervised` fits it.

A function gives an example for the answer, or one for each claim. It declares its learner's
options too.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from secondguess.detectors.consistency import lexical_similarity
from secondguess.detectors.probability import lne, mcse, msp
from secondguess.detectors.registry import for_claims, register
from secondguess.detectors.reread import reread_terms
from secondguess.detectors.spectral import aic_detector, chosen_layer
from secondguess.records import Features, Floats, Generation, widened
from secondguess.signals.rereading import Rereading

Width = Annotated[int, Field(gt=0, multiple_of=8)]  # UHead has eight heads

_SAPLMA, _UHEAD = "Azaria and Mitchell, 2023", "Shelmanov et al., 2025"
_STANDARD = "The inputs are standardised."
_SPACED = "It reads eight evenly spaced layers."
_ANSWER_ONLY = "A variant: it sees no prompt positions. `width` and `context` make it smaller."


@dataclass(frozen=True)
class Example:
    values: Floats  # (features,), or with tokens or layers first
    inside: list[int] | None = None  # which of those tokens are the claim's
    scores: tuple[float, ...] = ()  # of untrained detectors


def last_state(features: Features, layer: int | None) -> Floats:
    states = widened(features.last)
    found: Floats = states[chosen_layer(layer, (len(states) - 1) // 2, len(states) - 1)]
    return found


def _by_claim(generation: Generation, values: Floats | None) -> list[Floats]:
    return [np.asarray(values, dtype=np.float32)[claim.tokens] for claim in generation.claims]


@register("probe", "Probe", "a linear baseline", learner="logistic", parts=("last",))
def probe(
    generation: Generation, model_features: Features, *, layer: NonNegativeInt | None = None
) -> list[Example]:
    """Logistic regression (L2, C = 1) on the last token's standardised middle-layer state."""
    return [Example(last_state(model_features, layer))]


@for_claims("probe", parts=("middle",))
def claim_probe(generation: Generation, model_features: Features) -> list[Example]:
    """`probe` on the mean middle-layer state of the claim's tokens."""
    return [Example(s.mean(0)) for s in _by_claim(generation, widened(model_features.middle))]


@register("saplma", "SAPLMA", _SAPLMA, learner="saplma", parts=("last",), deviation=_STANDARD)
def saplma(
    generation: Generation,
    model_features: Features,
    *,
    layer: NonNegativeInt | None = None,
    epochs: PositiveInt = 5,
) -> list[Example]:
    """The last token's middle-layer state through ReLU layers of 256, 128 and 64 units."""
    return [Example(last_state(model_features, layer)[None])]


@for_claims("saplma", parts=("middle",))
def claim_saplma(
    generation: Generation, model_features: Features, *, epochs: PositiveInt = 5
) -> list[Example]:
    """`saplma`, with the 64 units averaged over the claim's tokens before the output."""
    return [*map(Example, _by_claim(generation, widened(model_features.middle)))]


@register(
    *("mind", "MIND", "Su et al., 2024"),
    learner="mind",
    parts=("last", "mean"),
    deviation=f"The study's labels replace its own, which come from Wikipedia. {_STANDARD}",
)
def mind(
    generation: Generation, model_features: Features, *, epochs: PositiveInt = 20
) -> list[Example]:
    """A class-weighted network on two vectors.

    They are the last token's state, averaged over the layers, and the last layer's, averaged over
    the tokens.
    """
    vectors = widened(model_features.last)[1:].mean(0), widened(model_features.mean)
    return [Example(np.concatenate(vectors)[None])]


@register(
    *("factoscope", "Factoscope (small)", "He et al., 2024"),
    learner="factoscope",
    parts=("activations", "lens"),
    deviation="A variant: two convolutions stand in for each ResNet-18. Ranks enter as 1 / rank.",
)
def factoscope(
    generation: Generation, model_features: Features, *, epochs: PositiveInt = 30
) -> list[Example]:
    """The distance to the nearest right example, minus that to the nearest wrong one.

    The embedding is trained by triplet loss, from the first token's MLP activations and its ranks,
    top probabilities and their embeddings' cosines under the logit lens.
    """
    lens, activations = np.asarray(model_features.lens), widened(model_features.activations)
    return [Example(np.hstack([lens, activations]))]


@register(
    *("sheeps", "Sheeps", "CH-Wang et al., 2024"),
    learner="sheeps",
    parts=("layers",),
    deviation=f"{_SPACED} Epochs, learning rate (0.01) and batch (32) are not searched.",
)
def sheeps(
    generation: Generation, model_features: Features, *, epochs: PositiveInt = 10
) -> list[Example]:
    """Attention-pooling probes by layer on half of the data, and a regression on the other half."""
    return [Example(widened(model_features.layers))]


@register(
    *("slobodkin", "Slobodkin probe", "Slobodkin et al., 2023"),
    learner="searched",
    parts=("first",),
    deviation="An adaptation: it learns whether the answer is wrong, not whether there is one.",
)
def slobodkin(generation: Generation, model_features: Features) -> list[Example]:
    """Logistic regression on the first step's last-layer state, with C and L1 or L2 searched."""
    return [Example(widened(model_features.first))]


@register(
    *("satmd", "SATMD", "Vazhentsev et al., 2025"),
    learner="satmd",
    parts=("layers",),
    deviation=f"{_SPACED} Covariances get `mahalanobis`'s ridge.",
)
def satmd(generation: Generation, model_features: Features) -> list[Example]:
    """Ridge regression of 1 - quality on each layer's mean token-level Mahalanobis distance.

    The Gaussians are of the tokens of good answers in the other half of the data.
    """
    return [Example(widened(model_features.layers))]


@register(
    *("lookback-lens", "Lookback Lens", "Chuang et al., 2024"),
    learner="logistic",
    parts=("lookback",),
    deviation=_STANDARD,
)
def lookback_lens(generation: Generation, model_features: Features) -> list[Example]:
    """Logistic regression on each head's mean ratio of attention to old and to new tokens."""
    return [Example(np.asarray(model_features.lookback, dtype=np.float32).mean(0))]


@for_claims("lookback-lens")
def claim_lookback_lens(generation: Generation, model_features: Features) -> list[Example]:
    """`lookback-lens` over the claim's steps."""
    return [Example(ratios.mean(0)) for ratios in _by_claim(generation, model_features.lookback)]


@register(
    *("tad", "TAD", "Vazhentsev et al., 2025"),
    learner="tad",
    parts=("lags",),
    deviation="The penalty and the aggregate are chosen before the second fit, not after it.",
)
def tad(generation: Generation, model_features: Features) -> list[Example]:
    """Minus the mean, or the summed log, of confidences that ridge regression predicts in turn.

    A token's comes from its probability, and from the attention to the ten tokens before it, their
    probabilities and their confidences.
    """
    lags = np.asarray(model_features.lags)
    in_answer = np.arange(lags.shape[1]) < np.arange(len(lags))[:, None]
    attention = (lags * in_answer[..., None]).reshape(len(lags), -1)
    return [Example(np.column_stack([np.exp(generation.greedy.logprobs), attention]))]


def _uhead_tokens(generation: Generation, features: Features) -> Floats:
    near = np.asarray(features.near)
    top = np.sort(np.exp(generation.steps.top_logprobs[:-1]))[:, :-5:-1]
    return np.hstack([near.reshape(len(near), -1), top.astype(near.dtype)])


@register("uhead", "UHead", _UHEAD, learner="uhead", parts=("near",), deviation=_ANSWER_ONLY)
def uhead(
    generation: Generation,
    model_features: Features,
    *,
    width: Width = 768,
    epochs: PositiveInt = 10,
) -> list[Example]:
    """A two-layer Transformer over the tokens' top four probabilities and attention three back."""
    return [Example(_uhead_tokens(generation, model_features))]


@for_claims("uhead")
def claim_uhead(
    generation: Generation,
    model_features: Features,
    *,
    width: Width = 768,
    epochs: PositiveInt = 10,
    context: NonNegativeInt | None = None,
) -> list[Example]:
    """`uhead`, told which tokens are the claim's and averaged over those.

    It reads `context` tokens on either side, and by default the whole answer.
    """
    values, examples = _uhead_tokens(generation, model_features), []
    margin = len(values) if context is None else context
    for tokens in (claim.tokens for claim in generation.claims):
        start = max(tokens[0] - margin, 0)
        window = values[start : tokens[-1] + 1 + margin]
        examples.append(Example(window, [t - start for t in tokens]))
    return examples


def _sampled_scores(generation: Generation) -> list[float]:
    return [score(generation) for score in (aic_detector, lne, mcse, lexical_similarity)]


@register("stack-greedy", "Stack (greedy)", "ours", learner="stack")
def stack_greedy(
    generation: Generation, rereading: Rereading, *, probe: bool = True
) -> list[Example]:
    """Logistic regression, drawn towards equal weights, on `reread`'s four sums and a ridge probe.

    Each sum enters as log(0.1 + sum). The probe predicts 1 - quality from the answer's mean states
    under the plain prompt, at half, three quarters and all of the model's depth.
    """
    scores = np.log(0.1 + reread_terms(generation, rereading))
    return [Example(widened(rereading.mean_states).ravel(), scores=(*scores,))]


@register("stack", "Stack", "ours", learner="stack", samples=2)
def stack(generation: Generation, rereading: Rereading, *, probe: bool = True) -> list[Example]:
    """`stack-greedy`, with `aic`, `lne`, `mcse` and `lexical-similarity` as four more scores."""
    [greedy] = stack_greedy(generation, rereading)
    return [Example(greedy.values, scores=(*greedy.scores, *_sampled_scores(generation)))]


@register("stack-greedy-v1", "Stack (greedy, first form)", "ours", learner="stack", parts=("last",))
def first_stack_greedy(generation: Generation, model_features: Features) -> list[Example]:
    """The first form of `stack-greedy`, with a probe on `probe`'s state and three scores.

    They are log(0.1 + `msp`), the same of the summed entropy with the stop token's step, and the
    least likely token's surprise.
    """
    sums = msp(generation), float(generation.steps.entropy.sum(dtype=np.float64))
    scores = *np.log(0.1 + np.array(sums)), -float(generation.greedy.logprobs.min())
    return [Example(last_state(model_features, None), scores=scores)]


@register("stack-v1", "Stack (first form)", "ours", learner="stack", parts=("last",), samples=2)
def first_stack(generation: Generation, model_features: Features) -> list[Example]:
    """`stack-greedy-v1`, with `aic`, `lne`, `mcse` and `lexical-similarity` as four more scores."""
    [greedy] = first_stack_greedy(generation, model_features)
    return [Example(greedy.values, scores=(*greedy.scores, *_sampled_scores(generation)))]
