"""Read a chat completion, whose log-probabilities may be missing, made up or incomplete."""

import codecs
import math
from itertools import accumulate
from typing import Any

from secondguess.backends.texts import Reply, Token, final_answer, words_of
from secondguess.records import Capability

_PLACEHOLDER = -9000  # OpenAI and vLLM write -9999 for "unknown"


def _logprob(entry: Any) -> float:
    value = entry.get("logprob")
    return value if isinstance(value, int | float) and _PLACEHOLDER < value < 1e-3 else math.nan


def _tokens(entries: list[Any]) -> list[Token]:
    """Return the tokens. A character that spans several of them goes with the last."""
    decoder, tokens = codecs.getincrementaldecoder("utf-8")("replace"), []
    for entry in entries:
        text = entry.get("token") or ""
        top = [(one.get("token") or "", _logprob(one)) for one in entry.get("top_logprobs") or []]
        alternatives = [pair for pair in top if not math.isnan(pair[1])]
        if own := next((pair for pair in alternatives if pair[0] == text), None):
            alternatives.remove(own)
        alternatives.sort(key=lambda pair: -pair[1])
        if entry.get("bytes"):
            text = decoder.decode(bytes(entry["bytes"]))
        tokens.append(Token(text, _logprob(entry), alternatives))
    return tokens


def _of_answer(tokens: list[Token], answer: str) -> list[Token] | None:
    """Return the answer's tokens, without reasoning or the stop token that some servers add."""
    written = "".join(token.text for token in tokens)
    reasoning, closed, _ = written.partition("</think>")
    start = written.find(answer, len(reasoning + closed) if closed else 0)
    starts = accumulate((len(token.text) for token in tokens), initial=0)
    own = [
        token
        for token, at in zip(tokens, starts, strict=False)
        if at < start + len(answer) and at + max(len(token.text), 1) > start
    ]
    return own if start >= 0 and Reply(own).text == answer else None


def _lost_entries(completion: Any, tokens: list[Token], answer: str) -> bool:
    """Tell whether tokens that end inside a character are missing, as llama.cpp drops them."""
    usage = completion.get("usage") or {}
    hidden = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
    # A stop token may be counted and not listed.
    unlisted = completion["choices"][0].get("finish_reason") == "stop" and tokens[-1].text != ""
    counted = (usage.get("completion_tokens") or 0) - hidden - unlisted
    return not answer.isascii() and len(tokens) < counted


def read_reply(completion: Any, asked_rivals: bool) -> Reply:
    """Return the reply. `access` is what the server offers, and values that it lacks are NaN."""
    choice = completion["choices"][0]
    answer = final_answer(choice["message"].get("content") or "")
    truncated = choice.get("finish_reason") == "length"
    if not answer:
        return Reply([], truncated, Capability.TOP_LOGPROBS)
    tokens = _tokens((choice.get("logprobs") or {}).get("content") or [])
    own = _of_answer(tokens, answer)
    alternatives = [logprob for token in tokens for _, logprob in token.rivals]
    # Certainty is real only beside alternatives that have some small probability.
    made_up = asked_rivals and not any([*(token.logprob for token in tokens), *alternatives])
    if not tokens or made_up or any(math.isnan(token.logprob) for token in own or tokens):
        return Reply(words_of(answer), truncated, Capability.TEXT)
    offered = Capability.TOP_LOGPROBS if alternatives else Capability.LOGPROBS
    if own is None or _lost_entries(completion, tokens, answer):
        return Reply(words_of(answer), truncated, Capability.TEXT if answer.isascii() else offered)
    return Reply(own, truncated, offered)
