"""Helper models check an answer against its passages.

Each signal holds values for spans of the answer, so that one pass serves the whole answer and its
claims. No text is cut off: what is too long for a model is read in pieces.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

import numpy as np

from secondguess.config.specs import SignalSpec
from secondguess.records import ENTAILMENT, Floats, Generation, Ints, PairScorer
from secondguess.signals.registry import signal
from secondguess.text.evidence import Passages, Size, pieces_within, statement_spans
from secondguess.text.overlap import words
from secondguess.text.segments import Span

SENTENCE_TOKENS = 25  # for estimates
_NLI_TOKENS = 96  # of a window or a statement: NLI models are trained on single sentences
_SHORT_ANSWER = 6  # words
_NEUTRAL = (0.0, 1.0, 0.0)


@dataclass(frozen=True)
class Entailed:
    spans: Ints  # (S, 2): the answer's sentences, and a long one in pieces
    probabilities: Floats  # (S, 3): by NLI, with the window that entails it most


@dataclass(frozen=True)
class Unsupported:
    spans: Ints  # (S, 2): the answer's sentences or tokens
    probabilities: Floats  # (S,): that the passages do not support it; NaN if that is not known


def as_spans(spans: Sequence[Sequence[int]]) -> Ints:
    return np.array(spans, dtype=np.int32).reshape(-1, 2)


def _statements(found: Generation, size: Size, most: int, language: str) -> list[tuple[Span, str]]:
    """Return what is checked of an answer. One such as "In 1932" needs its question before it."""
    text, question = found.greedy.text, found.question
    if question and 0 < len(words(text)) <= _SHORT_ANSWER and size(text) <= most // 2:
        *_, (start, end) = pieces_within(question, [0, len(question)], size, most // 2)
        return [([0, len(text)], f"{question[start:end]} {text}")]
    whole = statement_spans(text, language)
    pieces = (piece for span in whole for piece in pieces_within(text, span, size, most))
    return [(piece, text[slice(*piece)]) for piece in pieces]


def _by_statement(
    asked: Sequence[Sequence[tuple[str, list[str]]]], scorer: PairScorer
) -> list[list[Floats]]:
    """Score every answer's statements against their windows, in one call."""
    pairs = [(window, text) for own in asked for text, windows in own for window in windows]
    scores = iter(scorer(pairs))
    return [[np.array([*islice(scores, len(windows))]) for _, windows in own] for own in asked]


def _nli_tokens(spec: SignalSpec, prompt: float, answer: float) -> float:
    windows = min(spec.windows or np.inf, max(prompt / SENTENCE_TOKENS, 1))
    return max(answer / SENTENCE_TOKENS, 1) * windows * 3.5 * SENTENCE_TOKENS


_CHECKS: dict[str, Any] = {"reads_question": True, "cuts_sentences": True}


@signal(
    "entailed",
    Entailed,
    "nli",
    depends_on_seed=False,
    has_windows=True,
    tokens=_nli_tokens,
    **_CHECKS,
)
def entailed(
    generations: Sequence[Generation], nli: PairScorer, cross_encoder: Any, spec: SignalSpec
) -> list[Entailed]:
    """Compare each sentence with the windows that match it best, or with all of them."""
    size, most = cross_encoder.size, min(_NLI_TOKENS, cross_encoder.room // 2)
    cut: Callable[[str], Passages] = lru_cache(16)(lambda c: Passages(c, size, most, spec.language))

    def windows(passages: Passages, statement: str) -> list[str]:
        return [*map(passages.joined, islice(passages.matching(statement), spec.windows))]

    parts = [_statements(found, size, most, spec.language) for found in generations]
    asked = [
        [(text, windows(cut(found.context), text)) for _, text in own]
        for found, own in zip(generations, parts, strict=True)
    ]
    results = []
    for own, scores in zip(parts, _by_statement(asked, nli), strict=True):
        best = [rows[rows[:, ENTAILMENT].argmax()] if len(rows) else _NEUTRAL for rows in scores]
        spans = as_spans([span for span, _ in own])
        results.append(Entailed(spans, np.array(best, dtype=np.float32).reshape(-1, 3)))
    return results


def _by_sentence(
    generations: Sequence[Generation], classifier: Any, language: str
) -> list[Unsupported]:
    size, most = classifier.size, min(_NLI_TOKENS, classifier.room // 3)
    room = min(classifier.window, classifier.room - most)
    cut = lru_cache(16)(lambda context: Passages(context, size, room, language).in_order())
    parts = [_statements(found, size, most, language) for found in generations]
    asked = [
        [(text, cut(found.context)) for _, text in own]
        for found, own in zip(generations, parts, strict=True)
    ]
    return [
        Unsupported(
            as_spans([span for span, _ in own]),
            np.array([rows.min(initial=1) for rows in scores], dtype=np.float32),
        )
        for own, scores in zip(parts, _by_statement(asked, classifier.of_pairs), strict=True)
    ]


def _by_token(found: Generation, classifier: Any, language: str) -> Unsupported:
    """A token counts as supported if any window supports it."""
    size, text, question = classifier.size, found.greedy.text, found.question
    *_, last = pieces_within(question, [0, len(question)], size, classifier.room // 8)
    question = question[slice(*last)]
    left = classifier.room - size(classifier.prompt(question, ""))
    spans, probabilities = [], []
    for start, end in pieces_within(text, [0, len(text)], size, left // 2):
        piece = text[start:end]
        windows = Passages(found.context, size, left - size(piece), language).in_order() or [""]
        offsets, rows = classifier.of_tokens(
            [classifier.prompt(question, w) for w in windows], piece
        )
        spans += [[start + first, start + after] for first, after in offsets]
        probabilities += [*rows.min(0)]
    return Unsupported(as_spans(spans), np.array(probabilities, dtype=np.float32))


def _classifier_tokens(spec: SignalSpec, prompt: float, answer: float) -> float:
    is_by_token = spec.classifier and spec.classifier.layout == "lettucedetect"
    return prompt + answer if is_by_token else max(answer / SENTENCE_TOKENS, 1) * prompt + answer


@signal(
    "classified",
    Unsupported,
    "classifier",
    depends_on_seed=False,
    tokens=_classifier_tokens,
    **_CHECKS,
)
def classified(
    generations: Sequence[Generation], classifier: Any, spec: SignalSpec
) -> list[Unsupported]:
    """Ask a classifier of sentences or of tokens. It reads all of the passages."""
    if classifier.is_by_token:
        return [_by_token(found, classifier, spec.language) for found in generations]
    return _by_sentence(generations, classifier, spec.language)
