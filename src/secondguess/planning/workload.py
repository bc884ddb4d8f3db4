"""How many tokens the models of a study read and write, for estimates and for requests alike.

The usual counts are means of the committed studies. A request to a scheduler takes generous ones.
"""

import math
from dataclasses import dataclass

from secondguess.jobspec import GenerationSpec, SignalSpec
from secondguess.records import SIGNALS

# Tokens: of a question, of its greedy answer, and of what each sample adds to the tree.
_TOKENS = {
    "qa": (18.0, 5.2, 3.5),
    "translation": (40.0, 24.0, 18.5),
    "summarisation": (170.0, 27.0, 20.5),
}
_ARTICLE = 1000  # tokens of a passage or a news article
_FRAME = 10  # a chat template's tokens around a question
_PAIRS = {"clusters": 1.5, "similarity": 3, "entailment": 3.7, "support": 0.6, "agreement": 1.1}
_PAIRS_PER_TOKEN = 13  # of CCP, after its cache


@dataclass(frozen=True)
class Lengths:
    """The tokens of one question: its own prompt, its greedy answer and all of its answers."""

    prompt: float
    answer: float
    tree: float


def lengths_of(
    spec: GenerationSpec, characters: tuple[float, float] | None, *, generous: bool = False
) -> Lengths:
    """`characters` are the mean lengths of a local file's questions and existing answers."""
    sampling, wording = spec.sampling, spec.wording
    asked, answer, further = _TOKENS[wording.task]
    if generous:
        if wording.has_context or wording.task == "summarisation":
            asked = _ARTICLE
        # A high length limit suggests long answers. Samples are taken to share nothing.
        longer = max(2 * answer, sampling.max_new_tokens / 16)
        answer = further = min(longer, sampling.max_new_tokens)
    if characters:  # about four to a token
        asked, given = (count / 4 for count in characters)
        if given:
            answer, further = given, min(given, sampling.max_new_tokens)
    samples = min(sampling.samples, 1.5 * (sampling.adaptive or math.inf))
    return Lengths(asked + _FRAME, answer, answer + further * samples)


def signal_tokens(spec: SignalSpec, lengths: Lengths) -> float:
    """Return how many tokens a signal's model reads for one question."""
    if SIGNALS[spec.signal][1] == "generator":
        return lengths.prompt + lengths.answer
    text = lengths.answer + (lengths.prompt - _FRAME) * spec.with_question + 2
    kind = spec.signal.removeprefix("claim_")
    if kind == "alternatives":
        return _PAIRS_PER_TOKEN * lengths.answer * 6
    if kind.endswith("relevance"):
        return (lengths.tree if spec.signal == "relevance" else lengths.answer) * 2 * min(text, 60)
    return _PAIRS.get(kind, 0.3) * spec.samples * 2 * text
