"""Turn a tree's leaves into answers: text, character spans and the end of any reasoning."""

import os
from typing import Any

import numpy as np

from secondguess.backends.transformers.tree import Leaf
from secondguess.records import Answer


def token_spans(tokenizer: Any, tokens: list[int], *, special: bool) -> tuple[str, list[list[int]]]:
    """Return the text and each token's [start, end) in it. A character's bytes share a span."""

    def decode(count: int) -> str:
        text: str = tokenizer.decode(
            tokens[:count], skip_special_tokens=not special, clean_up_tokenization_spaces=False
        )
        return text

    text, spans, start = decode(len(tokens)), [], 0
    for count in range(1, len(tokens) + 1):
        so_far = decode(count)
        complete = max(start, len(os.path.commonprefix([so_far, text])))
        inside_character = len(so_far) > complete
        spans.append([start, min(complete + inside_character, len(text))])
        start = complete
    return text, spans


def _reasoning_end(tokenizer: Any, tokens: list[int], opened: bool) -> int | None:
    """Return how many tokens a leading `<think>` block takes, or None if it never closes."""
    if not opened and not tokenizer.decode(tokens).lstrip().startswith("<think>"):
        return 0
    text, spans = token_spans(tokenizer, tokens, special=True)
    _, closed, final = text.partition("</think>")
    if not closed:
        return None
    start = len(text) - len(final.lstrip())
    return sum(end <= start for _, end in spans)


def to_answer(tokenizer: Any, leaf: Leaf, *, reasoning_opened: bool) -> Answer:
    end = _reasoning_end(tokenizer, leaf.tokens, reasoning_opened)
    start = len(leaf.tokens) if end is None else end
    text, spans = token_spans(tokenizer, leaf.tokens[start:], special=False)
    if leaf.tokens[-1:] == [leaf.stop_token]:  # a closing token may go on after its new line
        text = text.partition("\n")[0]
    margin = len(text) - len(text.lstrip())
    text = text.strip()
    return Answer(
        text=text,
        tokens=np.array(leaf.tokens[start:], dtype=np.int32),
        logprobs=np.array(leaf.logprobs[start:], dtype=np.float32),
        spans=(np.array(spans, dtype=np.int32).reshape(-1, 2) - margin).clip(0, len(text)),
        largest_processed=np.array(leaf.largest_processed[start:], dtype=np.float32),
        stop_token=leaf.stop_token,
        stop_logprob=leaf.stop_logprob,
        reasoning=np.array(leaf.tokens[:start], dtype=np.int32),
        truncated=leaf.stop_token is None or end is None,
    )
