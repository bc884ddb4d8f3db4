"""Turn the texts from an endpoint or a file into generations, as a local model gives them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise

import numpy as np

from secondguess.records import (
    TOP_TOKENS,
    Answer,
    Capability,
    Floats,
    Generation,
    Gram,
    Ints,
    Question,
    Steps,
)

_REASONING = re.compile(r"\s*<think>.*?(?:</think>|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Token:
    text: str
    logprob: float = math.nan
    rivals: Sequence[tuple[str, float]] = ()  # the top alternatives, without the token itself


@dataclass(frozen=True)
class Reply:
    """A reply is a final answer. Its tokens' texts make it up, apart from space at its ends."""

    tokens: Sequence[Token]
    truncated: bool = False
    access: int = Capability.TEXT

    @property
    def text(self) -> str:
        return "".join(token.text for token in self.tokens).strip()


def final_answer(text: str) -> str:
    """Return the text without a leading reasoning block."""
    found = _REASONING.match(text)
    return text[found.end() if found else 0 :].strip()


def ends_text_with_newline(token: str) -> bool:
    """Tell whether a token holds text before a new line, as Llama 3's `%\\n` does."""
    text, newline, _ = token.partition("\n")
    return bool(newline and text.strip())


def words_of(text: str) -> list[Token]:
    return [*map(Token, re.findall(r"\s*\S+", text))]


def given_texts(question: Question, samples: int) -> list[str]:
    """Return the existing answer, if there is one, and then its first samples."""
    if question.answer is None:
        return []
    return [*map(final_answer, [question.answer, *(question.samples or [])[:samples]])]


def from_file(question: Question, samples: int) -> Generation:
    return assemble(question, [Reply(words_of(text)) for text in given_texts(question, samples)])


def _unknown(count: int) -> Floats:
    return np.full(count, np.nan, dtype=np.float32)


def _top_tokens(token: Token) -> list[tuple[str, float]]:
    """Return the token and its rivals, padded with copies of it that have no probability."""
    padding = [(token.text, -math.inf)] * TOP_TOKENS
    return [(token.text, token.logprob), *token.rivals, *padding][:TOP_TOKENS]


def assemble(question: Question, replies: Sequence[Reply]) -> Generation:
    """Return the generation whose answer is the first reply, and whose samples are the rest."""
    pieces: dict[str, int] = {}

    def numbers(texts: Sequence[str]) -> Ints:
        return np.array([pieces.setdefault(text, len(pieces)) for text in texts], dtype=np.int32)

    def answer(reply: Reply) -> Answer:
        texts, text = [token.text for token in reply.tokens], reply.text
        margin = len("".join(texts)) - len("".join(texts).lstrip())
        ends = accumulate(map(len, texts), initial=-margin)
        spans = [*pairwise(min(max(end, 0), len(text)) for end in ends)]
        return Answer(
            text=text,
            tokens=numbers(texts),
            logprobs=np.array([token.logprob for token in reply.tokens], dtype=np.float32),
            spans=np.array(spans, dtype=np.int32).reshape(-1, 2),
            largest_processed=_unknown(len(texts)),
            stop_token=None,
            stop_logprob=None,
            reasoning=numbers([]),
            truncated=reply.truncated,
        )

    # A server's log-probabilities for the same tokens vary a little, and the first ones are kept.
    names = [(*(token.text for token in reply.tokens), reply.truncated) for reply in replies]
    distinct = [*dict.fromkeys(names)]
    answers = [answer(replies[names.index(name)]) for name in distinct]
    tops = [_top_tokens(token) for token in (*replies[0].tokens, Token(""))]
    texts, logprobs = zip(*chain.from_iterable(tops), strict=True)
    unknown = _unknown(len(tops))
    steps = Steps(
        entropy=unknown,
        logsumexp=unknown,
        mean_logprob=unknown,
        root_mass=unknown,
        boosted_mass=unknown,
        top_tokens=numbers(texts).reshape(-1, TOP_TOKENS),
        top_logprobs=np.array(logprobs, dtype=np.float32).reshape(-1, TOP_TOKENS),
        likely_counts=np.zeros(len(tops), dtype=np.int32),
        likely_tokens=numbers([]),
        likely_logprobs=_unknown(0),
    )
    no_states = Gram(np.empty((0, len(answers), len(answers))), np.empty((0, len(answers))), 0)
    return Generation(
        id=question.id,
        question=question.text,
        prompt=numbers([]),
        answers=answers,
        samples=np.array([*map(distinct.index, names[1:])], dtype=np.int32),
        steps=steps,
        last_states=no_states,
        predicting_states=no_states,
        vocabulary=0,
        context=question.context,
        access=replies[0].access,
        pieces=[*pieces],
    )
