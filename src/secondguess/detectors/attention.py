"""These detectors read attention weights."""

import math
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import NonNegativeInt

from secondguess.config import Fraction
from secondguess.detectors.registry import Fit, register
from secondguess.detectors.spectral import LLM_CHECK, Positions, chosen_layer
from secondguess.records import (
    ATTENTION_FLOOR,
    Bools,
    Floats,
    Generation,
    Inspection,
    Ints,
    Keywords,
)

_TINY = 1e-6


def self_attention(inspection: Inspection, layer: int | None) -> tuple[int, Floats]:
    """Return the layer, and its heads' mean log of the attention that each token pays itself."""
    layers = len(inspection.prompt_diagonal)
    index = chosen_layer(layer, layers // 2, layers - 1)
    attention = inspection.diagonal[1:, index].astype(np.float64)
    return index, np.log(attention + ATTENTION_FLOOR).mean(1)


@register(
    "attention-score",
    "Attention score",
    LLM_CHECK,
    watches=True,
    deviation="The mean over heads, not their sum, which ranks alike.",
)
def attention_score(
    generation: Generation,
    inspection: Inspection,
    *,
    layer: NonNegativeInt | None = None,
    positions: Positions = "all",
) -> float:
    """Minus the mean log of the attention that each position pays itself, in the middle layer."""
    index, logs = self_attention(inspection, layer)
    if positions == "answer":
        return float(-logs.mean())
    count = len(generation.prompt) + len(generation.greedy.reasoning) + len(logs)
    return float(-(inspection.prompt_diagonal[index] + logs.sum()) / count)


@register("rauq", "RAUQ", "Vazhentsev et al., 2025, in the tutorial's form", watches=True)
def rauq(
    generation: Generation,
    inspection: Inspection,
    *,
    confidence: Literal["probability", "entropy"] = "probability",
    alpha: Fraction | None = None,
) -> float:
    """The largest, over the middle third of the layers, of minus the mean log of c.

    c_t = alpha p_t + (1 - alpha) a_t c_(t-1), with alpha = 0.2. a_t is the attention to the token
    before, in the layer's head that pays it most. `confidence: entropy` is the authors' form for
    instruction-tuned models: log V - entropy in place of p, and alpha = 0.9.
    """
    values = np.exp(generation.greedy.logprobs.astype(np.float64))
    if confidence == "entropy":
        values = np.log(generation.vocabulary) - generation.steps.entropy[:-1].astype(np.float64)
    if alpha is None:
        alpha = 0.9 if confidence == "entropy" else 0.2
    layers = inspection.diagonal.shape[1]
    attention = inspection.diagonal[1:-1, layers // 3 : math.ceil(2 * layers / 3) + 1]
    heads = attention.sum(0, dtype=np.float64).argmax(1)
    carried = [np.full(len(heads), values[0])]
    for value, paid in zip(values[1:], attention[:, np.arange(len(heads)), heads], strict=True):
        carried.append(alpha * value + (1 - alpha) * carried[-1] * paid)
    return float(-np.log(np.maximum(carried, np.finfo(float).tiny)).mean(0).min())


@dataclass(frozen=True)
class Idf:
    documents: int
    containing: Counter[int]

    def of(self, tokens: Sequence[int]) -> Floats:
        counts = np.array([self.containing[token] for token in tokens])
        weights: Floats = np.log(self.documents / (counts + 1)).clip(min=_TINY)
        return weights


def _idf(datasets: Sequence[Sequence[tuple[Ints, Ints]]]) -> Idf | None:
    """A document is a prompt and its answer, without the words that every prompt is framed in."""
    containing: Counter[int] = Counter()
    for dataset in datasets:
        prompts = [prompt.tolist() for prompt, _ in dataset]
        start = len(os.path.commonprefix(prompts))
        end = len(os.path.commonprefix([prompt[::-1] for prompt in prompts]))
        for prompt, (_, answer) in zip(prompts, dataset, strict=True):
            containing.update({*prompt[start : len(prompt) - end], *answer.tolist()})
    documents = sum(map(len, datasets))
    return Idf(documents, containing) if documents else None


def _token_uncertainty(generation: Generation, idf: Idf) -> Floats:
    steps, answer = generation.steps, generation.greedy
    edges = [0, *steps.likely_counts.cumsum().tolist()]
    uncertainty = np.empty(len(answer.tokens))
    for t, token in enumerate(answer.tokens.tolist()):
        step = slice(edges[t], edges[t + 1])
        likely = zip(steps.likely_tokens[step].tolist(), steps.likely_logprobs[step], strict=True)
        kept = {token: answer.logprobs[t]} | dict(likely)  # the answer's own token comes first
        shares = np.exp(np.array([*kept.values()], dtype=np.float64)) * idf.of([*kept])
        shares /= shares.sum()
        uncertainty[t] = -np.log(shares[0]) + np.exp(-shares @ np.log(shares))
    return uncertainty


def propagated_uncertainty(
    generation: Generation, inspection: Inspection, keywords: Keywords, idf: Idf, gamma: float
) -> tuple[Floats, Bools]:
    """Return Focus's f for each token, and which are keywords. The others keep their h."""
    marked = keywords.of_token | ~keywords.of_token.any()
    uncertainty, chosen = _token_uncertainty(generation, idf), np.flatnonzero(marked)
    for count, t in enumerate(chosen):
        earlier = chosen[:count]
        attention = inspection.strongest[t, earlier].astype(np.float64)
        uncertainty[t] += gamma * attention @ uncertainty[earlier] / (attention.sum() + _TINY)
    return uncertainty, marked


IDF = Fit(lambda generation: (generation.prompt, generation.greedy.tokens), _idf)


@register(
    "focus",
    "Focus",
    "Zhang et al., 2023",
    fit=IDF,
    watches=True,
    background="optional",
    deviation="No proxy model, entity tags or cap. Without keywords, every token is one. idf comes "
    "from the background, or else from the dataset's other questions.",
)
def focus(
    generation: Generation,
    inspection: Inspection,
    keywords: Keywords,
    fitted: Idf | None,
    background: Idf | None,
    *,
    gamma: Fraction = 0.9,
) -> float:
    """The mean over keywords of f = h + gamma times the attention-weighted f of earlier keywords.

    h is the surprise plus exp(entropy), among the tokens of probability 0.01 or more, reweighted
    by idf. The attention is the largest in any layer and head.
    """
    idf = background or fitted
    if idf is None:
        return np.nan
    uncertainty, marked = propagated_uncertainty(generation, inspection, keywords, idf, gamma)
    return float(uncertainty[marked].mean())
