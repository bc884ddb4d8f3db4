"""Find an answer's own tokens among a server's log-probabilities, however they are spelt."""

import codecs
import math
import re
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

from secondguess.backends.texts import Reply, Token
from secondguess.text.reasoning import answer_start

_PLACEHOLDER = -9000  # OpenAI and vLLM write -9999 for "unknown"
_MOST_AFTER = 2  # tokens that may follow an answer: the ends of its turn and of the text

# GPT-2's tokenizer, and most since, write each byte as one printable character: " " is "Ġ".
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + number): byte for number, byte in enumerate(sorted({*range(256)} - {*_PRINTABLE}))
}

Spelling = Callable[[str], bytes]


def _byte_level(token: str) -> bytes:
    return bytes(map(_BYTE_OF.__getitem__, token)) if {*token} <= {*_BYTE_OF} else token.encode()


def _sentencepiece(token: str) -> bytes:
    byte = re.fullmatch(r"<0x([0-9A-F]{2})>", token)
    return bytes.fromhex(byte[1]) if byte else token.replace("▁", " ").encode()


def _logprob(entry: Any) -> float:
    value = entry.get("logprob")
    return value if isinstance(value, int | float) and _PLACEHOLDER < value < 1e-3 else math.nan


def _tokens(entries: list[Any], spelling: Spelling | None) -> list[Token]:
    """Return the tokens. A character that spans several of them goes with the last."""
    decoder, tokens = codecs.getincrementaldecoder("utf-8")("replace"), []
    for entry in entries:
        text = entry.get("token") or ""
        top = [(one.get("token") or "", _logprob(one)) for one in entry.get("top_logprobs") or []]
        alternatives = [pair for pair in top if not math.isnan(pair[1])]
        if own := next((pair for pair in alternatives if pair[0] == text), None):
            alternatives.remove(own)
        alternatives.sort(key=lambda pair: -pair[1])
        if spelling:
            text = decoder.decode(spelling(text))
            alternatives = [(spelling(t).decode(errors="replace"), p) for t, p in alternatives]
        elif entry.get("bytes"):
            text = decoder.decode(bytes(entry["bytes"]))
        tokens.append(Token(text, _logprob(entry), alternatives))
    return tokens


def readings(entries: list[Any]) -> Iterator[list[Token]]:
    """Yield the tokens under each spelling, the likeliest first."""
    listed = (one for entry in entries for one in (entry, *(entry.get("top_logprobs") or [])))
    initials = {(one.get("token") or "")[:1] for one in listed}
    spellings: dict[Spelling | None, bool] = {
        None: not initials & {"Ġ", "Ċ", "▁"},
        _byte_level: bool(initials & {"Ġ", "Ċ"}),
        _sentencepiece: "▁" in initials,
    }
    for spelling in sorted(spellings, key=lambda one: not spellings[one]):
        yield _tokens(entries, spelling)


def locate(tokens: list[Token], answer: str, reasoning: str, own_end: str | None) -> range | None:
    """Return the indices of the answer's tokens, or None if they are not all there.

    The reasoning often holds the same words, and some servers add the stop token. So the answer
    is the last run of whole tokens that spells it, if that follows the reasoning.
    """
    written = "".join(token.text for token in tokens)
    earliest = answer_start(written, own_end=own_end) or 0
    if reasoning not in answer and reasoning in written:
        earliest = max(earliest, written.index(reasoning) + len(reasoning))
    starts = [*accumulate((len(token.text) for token in tokens), initial=0)]
    start = written.rfind(answer, earliest)
    while start >= 0:
        own = [
            index
            for index, (token, at) in enumerate(zip(tokens, starts, strict=False))
            if at < start + len(answer) and at + max(len(token.text), 1) > start
        ]
        # A token without text starts a character, or else is the reasoning's hidden end.
        while reasoning and answer[0].isascii() and not tokens[own[0]].text:
            del own[0]
        found = range(own[0], own[-1] + 1)
        after = sum(bool(token.text.strip()) for token in tokens[found.stop :])
        if reasoning and after > _MOST_AFTER:
            break
        if Reply(tokens[found.start : found.stop]).text == answer:
            return found
        start = written.rfind(answer, earliest, start + len(answer) - 1)
    return None
