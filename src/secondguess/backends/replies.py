"""Read a chat completion, whose log-probabilities may be missing, made up or incomplete."""

import json
import math
import re
from dataclasses import replace
from typing import Any

from secondguess.backends.logprobs import locate, readings
from secondguess.backends.texts import Reply, Token, split_reasoning, words_of
from secondguess.config.specs import GenerationSpec
from secondguess.records import Capability

# OpenAI's reason comes first. Gateways may pass on Anthropic's and Gemini's own.
_FILTERED = ("content_filter", "refusal", "safety", "prohibited_content", "blocklist", "recitation")


def _entries(choice: Any, part: str = "content") -> list[Any]:
    return (choice.get("logprobs") or {}).get(part) or []


def _hidden_tokens(completion: Any) -> int:
    usage = completion.get("usage") or {}
    return (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0


def _lost_entries(completion: Any) -> bool:
    """Tell whether tokens that end inside a character are missing, as llama.cpp drops them."""
    if "timings" in completion and len(completion["choices"]) > 1:  # It counts only the first.
        return True
    listed = 0
    for choice in completion["choices"]:
        entries = _entries(choice) or _entries(choice, "refusal")
        # A stop token may be counted and not listed.
        ends_in_text = bool(entries and entries[-1].get("token"))
        listed += len(entries) + (choice.get("finish_reason") == "stop" and ends_in_text)
    counted = (completion.get("usage") or {}).get("completion_tokens") or 0
    return listed < counted - _hidden_tokens(completion)


def _message(choice: Any) -> Any:
    """A filtered choice may have none. Any other without one is no chat completion."""
    return choice.get("message") or {} if _is_filtered(choice) else choice["message"]


def _is_filtered(choice: Any) -> bool:
    return str(choice.get("finish_reason")).lower().startswith(_FILTERED)


def reported_status(choice: Any) -> str:
    """Return the status that the server's own fields give, or nothing for an ordinary reply."""
    if not choice or choice.get("finish_reason") == "error":
        return "failed"
    message = _message(choice)
    if message.get("refusal") or _is_filtered(choice):
        return "declined"
    # Any text beside a call only announces it.
    return "empty" if message.get("tool_calls") or message.get("function_call") else ""


def _text_of(content: Any, kind: str = "text") -> str:
    """Return a text, or join the parts of one kind. Mistral's `thinking` has parts of its own."""
    if not isinstance(content, list):
        return (content or "") if kind == "text" else ""
    parts = ({"text": part} if isinstance(part, str) else part for part in content)
    return "".join(_text_of(p.get(kind) or p.get("text")) for p in parts if _kind(p) == kind)


def _kind(part: Any) -> str:
    kind = part.get("type") or "text"
    return {"output_text": "text", "reasoning": "thinking"}.get(kind, kind)


def _cut(reply: Reply, stops: list[str]) -> Reply:
    """End the answer before the first stop text. A token that reaches into it keeps its value."""
    written = "".join(token.text for token in reply.tokens)
    margin = len(written) - len(written.lstrip())
    places = [place for stop in stops if (place := written.find(stop, margin)) >= 0]
    if not places:
        return reply
    room = len(written[: min(places)].rstrip())
    tokens: list[Token] = []
    for token in reply.tokens:
        if room > 0:
            tokens.append(replace(token, text=token.text[:room]))
        room -= len(token.text)
    return replace(reply, tokens=tokens, truncated=False)


def _with_logprobs(
    plain: Reply, entries: list[Any], asked_rivals: bool, has_gaps: bool, own_end: str | None
) -> Reply:
    """Give a reply the server's tokens in place of its words, if they can be trusted."""
    answer = plain.text
    for tokens in readings(entries):
        if found := locate(tokens, answer, plain.reasoning, own_end):
            break
    own = tokens[found.start : found.stop] if found else tokens
    alternatives = [logprob for token in tokens for _, logprob in token.rivals]
    # Certainty is real only beside alternatives that have some small probability.
    made_up = asked_rivals and not any([*(token.logprob for token in tokens), *alternatives])
    if not tokens or made_up or any(math.isnan(token.logprob) for token in own):
        return plain
    offered = Capability.TOP_LOGPROBS if alternatives else Capability.LOGPROBS
    if not found or (has_gaps and not answer.isascii()):
        return replace(plain, access=Capability.TEXT if answer.isascii() else offered)
    before = tokens[: found.start]
    written = "".join(token.text for token in before)
    is_whole = plain.reasoning and written.strip() and (written.isascii() or not has_gaps)
    return replace(
        plain, tokens=own, access=offered, reasoning_tokens=_bare(before * bool(is_whole))
    )


def _bare(tokens: list[Token]) -> list[Token]:
    """Return the reasoning's tokens without their alternatives, or none if a value is unknown."""
    if any(math.isnan(token.logprob) for token in tokens):
        return []
    return [Token(token.text, token.logprob) for token in tokens]


def read_reply(
    completion: Any, asked_rivals: bool, number: int = 0, spec: GenerationSpec | None = None
) -> Reply:
    """Return one choice. `access` is what the server offers, and values that it lacks are NaN."""
    choice = completion["choices"][number]
    message, truncated = _message(choice), choice.get("finish_reason") == "length"
    part = "content" if message.get("content") else "refusal"
    content, entries = message.get(part), _entries(choice, part) or _entries(choice)
    apart = _text_of(message.get("reasoning_content") or message.get("reasoning"))
    apart = (apart or _text_of(content, "thinking")).strip()

    thinking, own_end = (spec.model.thinking, spec.model.think_end_token) if spec else (None, None)
    # A template may open the reasoning itself. If that is then cut off, it has no marker at all.
    is_expected = bool(own_end) if thinking is None else thinking
    opened = is_expected and truncated and not (apart or _hidden_tokens(completion))
    inline, answer = split_reasoning(_text_of(content), opened, own_end)
    reasoning = "\n".join(filter(None, [apart, inline]))
    if not answer:
        written = _bare(next(readings(entries))) if reasoning else []
        return Reply([], truncated or answer is None, Capability.TOP_LOGPROBS, reasoning, written)
    reply = Reply(words_of(answer), truncated, Capability.TEXT, reasoning)
    reply = _with_logprobs(reply, entries, asked_rivals, _lost_entries(completion), own_end)
    return _cut(reply, spec.sampling.stop or []) if spec else reply


def error_in(completion: Any) -> tuple[int, str]:
    """Return the code and the text of an error that came with HTTP 200, as OpenRouter's do.

    The code is 200 if the reply names none, and 500 if the model broke off while it wrote.
    """
    choice = (completion.get("choices") or [{}])[0] or {}
    error = completion.get("error") or choice.get("error")
    code = str(error.get("code")) if isinstance(error, dict) else ""
    named = int(code) if re.fullmatch(r"[45]\d\d", code) else 500 if choice else 200
    return named, json.dumps(error) if error else ""
