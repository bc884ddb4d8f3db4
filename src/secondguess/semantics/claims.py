"""The forms that helper models' signals take for claims."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from secondguess.claims.text import STOP_WORDS, overlapping, sentences, words
from secondguess.records import Alternatives, Generation, Relevance
from secondguess.semantics import signals
from secondguess.semantics.pairs import PairScorer


def statements(generation: Generation) -> list[str]:
    return [claim.statement for claim in generation.claims]


def alternatives(
    generations: Sequence[Generation], nli: PairScorer, decode: signals.Decode
) -> list[Alternatives]:
    """A stop word, or a token in no claim, gets itself as every alternative: no model is asked."""

    def narrowed(found: Generation) -> Generation:
        text, table = found.greedy.text, found.steps.top_tokens
        stops = [span for span in words(text) if text[slice(*span)].casefold() in STOP_WORDS]
        asked = np.zeros((len(table), 1), dtype=bool)
        asked[[token for claim in found.claims for token in claim.tokens]] = True
        asked[overlapping(found.greedy.spans.tolist(), stops)] = False
        steps = replace(found.steps, top_tokens=np.where(asked, table, table[:, :1]))
        return replace(found, steps=steps)

    return signals.alternatives([*map(narrowed, generations)], nli, decode)


def relevance(
    generations: Sequence[Generation], scorer: PairScorer, decode: signals.Decode, language: str
) -> list[Relevance]:
    """Each token's share of its sentence's relevance. In a long answer, no token would matter."""
    parts = [
        [overlapping(g.greedy.spans.tolist(), [s]) for s in sentences(g.greedy.text, language)]
        for g in generations
    ]
    by_sentence = [
        replace(g, answers=[replace(g.greedy, tokens=g.greedy.tokens[part]) for part in own])
        for g, own in zip(generations, parts, strict=True)
    ]
    results = []
    for g, own, found in zip(
        generations, parts, signals.relevance(by_sentence, scorer, decode), strict=True
    ):
        shares = np.zeros(len(g.greedy.tokens), dtype=np.float32)
        for part, values in zip(own, found.of_answer, strict=True):
            shares[part] = values / values.sum() if values.sum() > 0 else 1 / max(len(part), 1)
        results.append(Relevance([shares]))
    return results
