"""These detectors ask whether an answer, or each of its claims, follows from its passages.

Their constants were settled on the design split that docs/findings.md states.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from secondguess.detectors.registry import for_claims, register
from secondguess.detectors.trained import Example
from secondguess.records import CONTRADICTION, ENTAILMENT, Capability, Floats, Generation, Ints
from secondguess.signals.gain import Gain
from secondguess.signals.grounding import Entailed, Unsupported
from secondguess.text.evidence import statement_spans
from secondguess.text.novelty import NOTHING, Novelty, Source, source_of
from secondguess.text.segments import overlapping

Reduce = Literal["max", "mean"]

_PASSAGES: dict[str, Any] = {
    "reads": Capability.TEXT,
    "question_part": "context",
    "in_papers": False,
}
_WORDS = _PASSAGES | {"scores_samples": True}
_BY_SENTENCE = "A word or an extracted claim gets its sentence's score."
_SPECIFICS = 0.2  # what one new name, new number or conflict adds


def _source(generation: Generation) -> Source:
    return source_of(generation.question, generation.context)


@lru_cache(maxsize=2**4)
def _novelties(source: Source, answer: str) -> list[Novelty]:
    return [source.novelty(answer[start:end]) for start, end in statement_spans(answer)]


def _of_sentences(generation: Generation) -> list[Novelty]:
    return _novelties(_source(generation), generation.greedy.text)


def _of_claims(generation: Generation) -> list[Novelty]:
    return [_source(generation).novelty(claim.text) for claim in generation.claims]


def _share(flags: Sequence[bool]) -> float:
    return sum(flags) / max(len(flags), 1)


def _reduced(values: Floats, reduce: Reduce) -> float | None:
    return float(getattr(np, reduce)(values)) if len(values) else None


def _by_claim(
    generation: Generation, spans: Ints, values: Floats, reduce: Callable[[Floats], Any] = np.max
) -> Floats:
    """Reduce the values of the spans that each claim overlaps. A list's bare number has none."""
    places = (overlapping(spans.tolist(), claim.spans) for claim in generation.claims)
    return np.array([reduce(values[own]) if own else 0.0 for own in places], dtype=np.float64)


@register("new-words", "New words", "a baseline", **_WORDS)
def new_words(generation: Generation) -> float:
    """The number of the answer's words that are not in the passages."""
    return sum(_source(generation).new_words(generation.greedy.text))


@for_claims("new-words")
def claim_new_words(generation: Generation) -> Floats:
    """The number of the claim's words that are not in the passages."""
    return np.array([sum(_source(generation).new_words(c.text)) for c in generation.claims], float)


@register("new-word-share", "New-word share", "a baseline", **_WORDS)
def new_word_share(generation: Generation) -> float:
    """The share of the answer's words that are not in the passages."""
    return _share(_source(generation).new_words(generation.greedy.text))


@for_claims("new-word-share")
def claim_new_word_share(generation: Generation) -> Floats:
    """The share of the claim's words that are not in the passages."""
    return np.array([_share(_source(generation).new_words(c.text)) for c in generation.claims])


def _evidence(looseness: float, specifics: int) -> float:
    return looseness + _SPECIFICS * float(np.log2(1 + specifics))


@register("word-evidence", "Word evidence", "ours", **_WORDS)
def word_evidence(generation: Generation) -> float:
    """The mean of the worst sentence's looseness and the whole answer's, plus 0.2 log2(1 + k).

    Looseness is the share of neighbouring content words that no sentence of the passages holds
    together. k counts new names, new numbers, and conflicts with fields that say no or nothing.
    """
    sentences = _of_sentences(generation)
    whole, worst = sum(sentences, NOTHING), max(one.looseness for one in sentences)
    return _evidence((worst + whole.looseness) / 2, whole.specifics)


@for_claims("word-evidence")
def claim_word_evidence(generation: Generation) -> Floats:
    """The claim's looseness, plus 0.2 log2(1 + k)."""
    return np.array([_evidence(one.looseness, one.specifics) for one in _of_claims(generation)])


def _unentailed(entailed: Entailed) -> Floats:
    wide = entailed.probabilities.astype(np.float64)
    found: Floats = 1 - wide[:, ENTAILMENT] + wide[:, CONTRADICTION]
    return found / 2


@register(
    *("passage-nli", "Passage NLI", "Laban et al., 2022"),
    deviation="It reads the `helpers.windows` best-matching windows, where SummaC reads all pairs.",
    **_PASSAGES,
)
def passage_nli(
    generation: Generation, entailed: Entailed, *, reduce: Reduce = "mean"
) -> float | None:
    """The mean over the answer's sentences of (1 - P(entailment) + P(contradiction)) / 2.

    A sentence is judged by the window of the passages that entails it most.
    """
    return _reduced(_unentailed(entailed), reduce)


@for_claims("passage-nli", deviation=_BY_SENTENCE)
def claim_passage_nli(generation: Generation, entailed: Entailed) -> Floats:
    """This is the answer-level `passage-nli` of the claim's sentence."""
    return _by_claim(generation, entailed.spans, _unentailed(entailed))


def _losses(gain: Gain) -> Floats:
    return gain.without.astype(np.float64) - gain.with_passages


@register("passage-gain", "Passage gain", "Fernandes et al., 2021", **_PASSAGES)
def passage_gain(generation: Generation, gain: Gain) -> float | None:
    """The mean over the answer's tokens of log p(without the passages) - log p(with them)."""
    return _reduced(_losses(gain), "mean")


@for_claims("passage-gain")
def claim_passage_gain(generation: Generation, gain: Gain) -> Floats:
    """This is the answer-level `passage-gain` over the claim's tokens."""
    return _by_claim(generation, gain.spans, _losses(gain), np.mean)


@register("passage-judge", "Passage judge", "a common practice", **_PASSAGES)
def passage_judge(
    generation: Generation, judged: Unsupported, *, reduce: Reduce = "max"
) -> float | None:
    """The largest P(no) / (P(yes) + P(no)), when asked whether the passages support a sentence.

    A server without log-probabilities gives 0 or 1, and `reduce: mean` then has fewer ties.
    """
    return _reduced(judged.probabilities, reduce)


@for_claims("passage-judge", deviation=_BY_SENTENCE)
def claim_passage_judge(generation: Generation, judged: Unsupported) -> Floats:
    """This is the answer-level `passage-judge` of the claim's sentence."""
    return _by_claim(generation, judged.spans, judged.probabilities)


@register(
    *("passage-classifier", "Passage classifier", "Tang et al., 2024; Kovács and Recski, 2025"),
    deviation="A token is supported if any window supports it. LettuceDetect wants all to.",
    **_PASSAGES,
)
def passage_classifier(
    generation: Generation, classified: Unsupported, *, reduce: Reduce = "max"
) -> float | None:
    """The largest probability, by a trained classifier, that a sentence or token is unsupported."""
    return _reduced(classified.probabilities, reduce)


@for_claims("passage-classifier", deviation=f"By a classifier of sentences: {_BY_SENTENCE}")
def claim_passage_classifier(generation: Generation, classified: Unsupported) -> Floats:
    """This is the answer-level `passage-classifier` within the claim."""
    return _by_claim(generation, classified.spans, classified.probabilities)


def _counts(novelty: Novelty) -> list[float]:
    counts = [novelty.new_terms, novelty.new_names, novelty.new_numbers, novelty.conflicts]
    return [*np.log1p(counts), novelty.new_terms / (novelty.terms + 3), novelty.looseness]


@register("word-stack", "Word stack", "ours", learner="blend", **_PASSAGES)
def word_stack(generation: Generation) -> list[Example]:
    """Logistic regression, drawn towards equal weights, on `word-evidence` and its parts.

    The two baselines are among them, and the worst sentence's new content words.
    """
    sentences = _of_sentences(generation)
    worst = max(one.looseness for one in sentences), np.log1p(max(s.new_terms for s in sentences))
    scores = np.log1p(new_words(generation)), new_word_share(generation), word_evidence(generation)
    return [Example(np.array([*_counts(sum(sentences, NOTHING)), *worst, *scores]))]


@for_claims("word-stack")
def claim_word_stack(generation: Generation) -> list[Example]:
    """This is `word-stack`, trained on claims."""
    baselines = np.log1p(claim_new_words(generation)), claim_new_word_share(generation)
    rows = zip(_of_claims(generation), *baselines, claim_word_evidence(generation), strict=True)
    return [Example(np.array([*_counts(novelty), *scores])) for novelty, *scores in rows]


@register("passage-stack", "Passage stack", "ours", learner="blend", **_PASSAGES)
def passage_stack(generation: Generation, entailed: Entailed) -> list[Example]:
    """`word-stack`, with the mean and the largest of `passage-nli` as two more scores."""
    [words], scores = word_stack(generation), _unentailed(entailed)
    return [Example(np.append(words.values, [scores.mean(), scores.max()]))]


@for_claims("passage-stack")
def claim_passage_stack(generation: Generation, entailed: Entailed) -> list[Example]:
    """This is `passage-stack`, trained on claims."""
    rows = zip(claim_word_stack(generation), claim_passage_nli(generation, entailed), strict=True)
    return [Example(np.append(words.values, score)) for words, score in rows]
