"""Read a chat completion, whose log-probabilities may be missing, made up or incomplete."""

import codecs
import json
import math
import re
from itertools import accumulate
from typing import Any

from secondguess.backends.texts import Reply, Token, final_answer, words_of
from secondguess.records import Capability

_PLACEHOLDER = -9000  # OpenAI and vLLM write -9999 for "unknown"
# OpenAI's reason comes first. Gateways may pass on Anthropic's and Gemini's own.
_FILTERED = ("content_filter", "refusal", "safety", "prohibited_content", "blocklist", "recitation")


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


def _message(choice: Any) -> Any:
    """A filtered choice may have none. Any other without one is no chat completion."""
    return choice.get("message") or {} if _is_filtered(choice) else choice["message"]


def _is_filtered(choice: Any) -> bool:
    return str(choice.get("finish_reason")).lower().startswith(_FILTERED)


def reported_status(completion: Any) -> str:
    """Return the status that the server's own fields give, or nothing for an ordinary reply."""
    choice = (completion.get("choices") or [None])[0]
    if not choice or choice.get("finish_reason") == "error":
        return "failed"
    message = _message(choice)
    if message.get("refusal") or _is_filtered(choice):
        return "declined"
    # Any text beside a call only announces it.
    return "empty" if message.get("tool_calls") or message.get("function_call") else ""


def read_reply(completion: Any, asked_rivals: bool) -> Reply:
    """Return the reply. `access` is what the server offers, and values that it lacks are NaN."""
    choice = completion["choices"][0]
    message, logprobs = _message(choice), choice.get("logprobs") or {}
    part = "content" if message.get("content") else "refusal"
    answer = final_answer(message.get(part) or "")
    truncated = choice.get("finish_reason") == "length"
    if not answer:
        return Reply([], truncated, Capability.TOP_LOGPROBS)
    tokens = _tokens(logprobs.get(part) or [])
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


def error_in(completion: Any) -> tuple[int, str]:
    """Return the code and the text of an error that came with HTTP 200, as OpenRouter's do.

    The code is 200 if the reply names none, and 500 if the model broke off while it wrote.
    """
    choice = (completion.get("choices") or [{}])[0] or {}
    error = completion.get("error") or choice.get("error")
    code = str(error.get("code")) if isinstance(error, dict) else ""
    named = int(code) if re.fullmatch(r"[45]\d\d", code) else 500 if choice else 200
    return named, json.dumps(error) if error else ""
