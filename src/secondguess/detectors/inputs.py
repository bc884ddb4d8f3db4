"""A plugin asks for these inputs by naming parameters. Names and shapes are public API.

Every value is a copy, so that no detector can spoil it for the next.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from secondguess.plugins.rows import Row
from secondguess.records import Capability, Embeddings, Floats, Generation


@dataclass(frozen=True)
class Input:
    meaning: str
    get: Callable[..., Any]  # of the generation, then of the signal if there is one
    reads: int = Capability.TEXT
    signal: str | None = None
    sampled: bool = False
    of_any_answer: bool = False  # whether it is known when a sample stands in the answer's place
    # A parameter of this name with a default stays an option, since older detectors may have one.
    yields_to_options: bool = False


def _wide(values: Floats) -> Floats:
    return np.array(values, dtype=np.float64)


def of_sample_pairs(generation: Generation, matrix: Floats) -> Floats:
    """Return a matrix over the answers as one over the N samples, in float64."""
    return _wide(matrix[np.ix_(generation.scored_samples, generation.scored_samples)])


def _tokens(generation: Generation) -> list[str]:
    ends = accumulate(generation.greedy.spans[:, 1].tolist(), max, initial=0)
    return [generation.greedy.text[start:end] for start, end in pairwise(ends)]


def _cosines(generation: Generation, embeddings: Embeddings) -> Floats:
    products = of_sample_pairs(generation, embeddings.gram.products)
    norms = np.sqrt(products.diagonal())
    return _wide(products / np.outer(norms, norms))


STATES = "hidden_states"  # They are never stored, so their detector runs in the model's job.
_ANY: dict[str, Any] = {"of_any_answer": True}
_LATER: dict[str, Any] = {"of_any_answer": True, "yields_to_options": True}

INPUTS = {
    "question": Input("The question's text, with any options", lambda g: g.question, **_ANY),
    "context": Input("Its passage, if the prompt has one", lambda g: g.context, **_ANY),
    "answer": Input("The answer's text", lambda g: g.greedy.text, **_ANY),
    "id": Input("The question's id, as a text", lambda g: g.id, **_LATER),
    "row": Input("A dict of its [other columns](#rows)", lambda g: Row(g.row), **_LATER),
    "choices": Input("The options' texts", lambda g: [*g.choices], **_LATER),
    "final_answer": Input(
        "The answer's final answer, or else its text", lambda g: g.greedy.gist, **_LATER
    ),
    "final_samples": Input(
        "The same for the N samples",
        lambda g: [g.answers[index].gist for index in g.scored_samples],
        sampled=True,
        **_LATER,
    ),
    "samples": Input(
        "The N samples' texts, without empty ones",
        lambda g: [g.answers[index].text for index in g.scored_samples],
        sampled=True,
        **_ANY,
    ),
    "tokens": Input("The answer's T tokens, as texts", _tokens, Capability.LOGPROBS, **_ANY),
    "logprobs": Input(
        "(T,): their log-probabilities",
        lambda g: _wide(g.greedy.logprobs),
        Capability.LOGPROBS,
        **_ANY,
    ),
    "sample_logprobs": Input(
        "A list of the same for each sample",
        lambda g: [_wide(g.answers[index].logprobs) for index in g.scored_samples],
        Capability.LOGPROBS,
        sampled=True,
        **_ANY,
    ),
    "top_logprobs": Input(
        "(T, 10): that of the answer's token, then those of the likeliest others",
        lambda g: _wide(g.steps.top_logprobs[:-1]),
        Capability.TOP_LOGPROBS,
    ),
    "entropies": Input(
        "(T,): of the next-token distributions",
        lambda g: _wide(g.steps.entropy[:-1]),
        Capability.WEIGHTS,
    ),
    "clusters": Input(
        "(N,): a number for each sample's meaning, by NLI",
        lambda g, clusters: clusters.of_answer[g.scored_samples],
        signal="clusters",
        sampled=True,
    ),
    "entailment": Input(
        "(N, N, 3): by premise and hypothesis, the probabilities of entailment, neutral and "
        "contradiction",
        lambda g, entailment: of_sample_pairs(g, entailment.matrix),
        signal="entailment",
        sampled=True,
    ),
    "similarity": Input(
        "(N, N): by the similarity model",
        lambda g, similarity: of_sample_pairs(g, similarity.matrix),
        signal="similarity",
        sampled=True,
    ),
    "cosines": Input(
        "(N, N): of the samples' sentence embeddings", _cosines, signal="embeddings", sampled=True
    ),
    "state_products": Input(
        "(layers + 1, N, N): inner products of the samples' last-token states",
        lambda g: g.last_states.take(g.scored_samples).products,
        Capability.WEIGHTS,
        sampled=True,
    ),
    "self_attention": Input(
        "(T, layers, heads): the attention that each of the answer's tokens pays itself",
        lambda g, inspection: _wide(inspection.diagonal[1:]),
        Capability.WEIGHTS,
        "inspection",
    ),
    STATES: Input(
        "(T, layers + 1, d): the [state at each of the answer's tokens](#hidden-states)",
        lambda g, states: states,
        Capability.WEIGHTS,
        yields_to_options=True,
    ),
}
