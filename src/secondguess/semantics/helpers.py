"""Compute any signal of a helper model, which is loaded once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from transformers import AutoModelForSequenceClassification

from secondguess.claims.text import sentences
from secondguess.jobspec import SignalSpec
from secondguess.models.loading import Embedder, load_model, load_tokenizer
from secondguess.records import SIGNALS, Generation, Signal
from secondguess.semantics import claims, signals
from secondguess.semantics.pairs import CrossEncoder, nli_scorer, similarity_scorer


def _sentences(spec: SignalSpec, generation: Generation) -> list[str]:
    text = generation.greedy.text
    spans = [] if spec.wording.task == "qa" else sentences(text)
    return [text[start:end] for start, end in spans] or [text]


def _decodable(
    generations: Sequence[Generation], tokenizer: Any
) -> tuple[Sequence[Generation], signals.Decode]:
    """Without a tokenizer, each generation numbers its own pieces. These get one numbering."""
    if tokenizer is not None:
        plainly = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
        return generations, lambda tokens: tokenizer.decode(tokens, **plainly)
    pieces: list[str] = []
    shifted = []
    for found in generations:
        answers = [replace(a, tokens=a.tokens + len(pieces)) for a in found.answers]
        steps = replace(found.steps, top_tokens=found.steps.top_tokens + len(pieces))
        shifted.append(replace(found, answers=answers, steps=steps))
        pieces += found.pieces or []
    return shifted, lambda tokens: "".join(pieces[token] for token in tokens)


class Helper:
    def __init__(self, spec: SignalSpec, revision: str) -> None:
        self._runner: Embedder | CrossEncoder
        if SIGNALS[spec.signal][1] == "embedding":
            self._runner = Embedder(spec.helper, revision)
        else:
            model = load_model(AutoModelForSequenceClassification, spec.helper, revision)
            self._runner = CrossEncoder(model, load_tokenizer(spec.helper, revision))
        self.model = self._runner.model

    def take_count(self) -> int:
        """Of the distinct texts or pairs read since the last call, whose results are dropped."""
        if isinstance(self._runner, Embedder):
            count, self._runner.texts_embedded = self._runner.texts_embedded, 0
        else:
            count = self._runner.pairs_scored
            self._runner.forget()
        return count

    def compute(
        self, spec: SignalSpec, generations: Sequence[Generation], tokenizer: Any
    ) -> Sequence[Signal]:
        """`tokenizer` is that of the model that answered, if it is a local one."""
        if isinstance(self._runner, Embedder):
            return signals.embeddings(generations, self._runner)
        if SIGNALS[spec.signal][1] == "nli":
            scorer = nli_scorer(self._runner)
        else:
            scorer = similarity_scorer(self._runner, ask_equal=spec.signal == "agreement")
        if not spec.with_question:
            generations = [replace(generation, question="") for generation in generations]
        generations, decode = _decodable(generations, tokenizer)
        match spec.signal:
            case "clusters":
                return signals.clusters(generations, scorer)
            case "alternatives":
                return signals.alternatives(generations, scorer, decode)
            case "similarity":
                return signals.similarity(generations, scorer)
            case "relevance":
                return signals.relevance(generations, scorer, decode)
            case "own_relevance":
                return signals.relevance([g.first_samples(0) for g in generations], scorer, decode)
            case "entailment":
                return signals.entailment(generations, scorer)
            case "support":
                return signals.support(generations, scorer, partial(_sentences, spec))
            case "claim_support":
                return signals.support(generations, scorer, claims.statements)
            case "claim_alternatives":
                return claims.alternatives(generations, scorer, decode)
            case "claim_relevance":
                return claims.relevance(generations, scorer, decode, spec.language)
        return signals.agreement(generations, scorer)
