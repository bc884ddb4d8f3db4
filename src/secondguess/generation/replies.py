"""Read a chat completion, whose log-probabilities may be missing, made up or incomplete."""

import codecs
import math
from itertools import accumulate
from typing import Any

from secondguess.access import LOGPROBS, TEXT, TOP_LOGPROBS
from secondguess.generation.texts import Reply, Token, final_answer, words_of

_PLACEHOLDER = -9000  # OpenAI and vLLM write -9999 for "unknown"


def _logprob(entry: Any) -> float:
    value = entry.get("logprob")
    return value if isinstance(value, int | float) and _PLACEHOLDER < value < 1e-3 else math.nan


def _tokens(entries: list[Any]) -> list[Token]:
    """A character that spans several tokens goes with the last."""
    decoder, tokens = codecs.getincrementaldecoder("utf-8")("replace"), []
    for entry in entries:
        text = entry.get("token") or ""
        rivals = [
            (rival.get("token") or "", _logprob(rival))
            for rival in entry.get("top_logprobs") or []
            if not math.isnan(_logprob(rival))
        ]
        own = next((i for i, (other, _) in enumerate(rivals) if other == text), None)
        rivals = sorted((r for i, r in enumerate(rivals) if i != own), key=lambda r: -r[1])
        if entry.get("bytes"):
            text = decoder.decode(bytes(entry["bytes"]))
        tokens.append(Token(text, _logprob(entry), rivals))
    return tokens


def _of_answer(tokens: list[Token], answer: str) -> list[Token] | None:
    """Without the reasoning before the answer, and the stop token that some servers add."""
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
    """llama.cpp drops the entries of tokens that end inside a character."""
    usage = completion.get("usage") or {}
    hidden = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
    # A stop token may be counted and not listed.
    unlisted = completion["choices"][0].get("finish_reason") == "stop" and tokens[-1].text != ""
    counted = (usage.get("completion_tokens") or 0) - hidden - unlisted
    return not answer.isascii() and len(tokens) < counted


def read_reply(completion: Any, asked_rivals: bool) -> Reply:
    """`access` says what the server offers. Where one reply still lacks it, the values are NaN."""
    choice = completion["choices"][0]
    answer = final_answer(choice["message"].get("content") or "")
    truncated = choice.get("finish_reason") == "length"
    if not answer:
        return Reply([], truncated, TOP_LOGPROBS)
    tokens = _tokens((choice.get("logprobs") or {}).get("content") or [])
    own = _of_answer(tokens, answer)
    rivals = [logprob for token in tokens for _, logprob in token.rivals]
    # Certainty is real only beside rivals that have some small probability.
    made_up = asked_rivals and not any([*(token.logprob for token in tokens), *rivals])
    if not tokens or made_up or any(math.isnan(token.logprob) for token in own or tokens):
        return Reply(words_of(answer), truncated, TEXT)
    offered = TOP_LOGPROBS if rivals else LOGPROBS
    if own is None or _lost_entries(completion, tokens, answer):
        return Reply(words_of(answer), truncated, TEXT if answer.isascii() else offered)
    return Reply(own, truncated, offered)
