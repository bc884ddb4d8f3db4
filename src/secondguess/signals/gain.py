"""A language model reads an answer twice by teacher forcing: with its passages, and without."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from secondguess.config.specs import SignalSpec
from secondguess.models.toolkit import Toolkit
from secondguess.records import Capability, Floats, Generation, Ints
from secondguess.signals.grounding import as_spans
from secondguess.signals.registry import signal


@dataclass(frozen=True)
class Gain:
    spans: Ints  # (T, 2): the reader's tokens in the answer
    with_passages: Floats  # (T,): their log-probabilities
    without: Floats  # (T,)


def _logprobs(
    prompter: Any, model: Any, asked: Sequence[tuple[Generation, str, list[int]]]
) -> list[Floats]:
    """Read each reply after its passages. Those that share their passages read them only once."""
    from secondguess.runtime.progress import progress_bar
    from secondguess.signals.passes.teacher_forcing import check_context, reply_logprobs

    prompts = [prompter.encode(g.question, context, history=g.history) for g, context, _ in asked]
    lengths = [len(prompt) + len(reply) for prompt, (*_, reply) in zip(prompts, asked, strict=True)]
    check_context(model, [g.id for g, *_ in asked], lengths)
    groups: dict[str, list[int]] = {}
    for index, (found, _, reply) in enumerate(asked):
        if reply:
            groups.setdefault(found.context, []).append(index)
    read: dict[int, Floats] = {}
    with progress_bar(f"Reading {len(asked)} answers", len(asked), delay=5) as progress:
        for group in groups.values():
            replies = [asked[index][2] for index in group]
            read |= zip(
                group, reply_logprobs(model, [prompts[i] for i in group], replies), strict=True
            )
            progress.update(len(group))
    return [read.get(index, np.empty(0, np.float32)) for index in range(len(asked))]


def _spans(tokenizer: Any, reply: list[int], answer: str) -> Ints:
    """Find the tokens in the answer. Decoding may add a prefix, and lose or alter characters."""
    from secondguess.backends.transformers.answers import token_spans

    text, spans = token_spans(tokenizer, reply)
    if (start := text.rfind(answer)) >= 0:
        return (as_spans(spans) - start).clip(0, len(answer))
    places = np.zeros(len(text) + 1, dtype=np.int32)
    for block in SequenceMatcher(None, text, answer, autojunk=False).get_matching_blocks():
        places[block.a : block.a + block.size + 1] = range(block.b, block.b + block.size + 1)
    return np.maximum.accumulate(places)[as_spans(spans)]


@signal(
    "gain",
    Gain,
    "reader",
    depends_on_seed=False,
    tokens=lambda spec, prompt, answer: prompt + 2 * answer,
)
def gain(generations: Sequence[Generation], toolkit: Toolkit, spec: SignalSpec) -> list[Gain]:
    from secondguess.backends.transformers.sampler import prompter_of

    prompter = prompter_of(toolkit, spec.examples, spec.wording)

    def is_read(found: Generation) -> bool:
        """The model that answered has read the answer after this very prompt already."""
        is_own = spec.helper == spec.generator and found.access == Capability.WEIGHTS
        return is_own and not (found.image or len(found.greedy.reasoning))

    def tokens(found: Generation) -> tuple[list[int], Ints]:
        if is_read(found):
            return found.greedy.tokens.tolist(), found.greedy.spans
        reply = prompter.encode_answer(found.greedy.text)
        return reply, _spans(toolkit.tokenizer, reply, found.greedy.text)

    cases = [(found, *tokens(found)) for found in generations]
    unread = [(g, g.context, reply) for g, reply, _ in cases if not is_read(g)]
    informed = iter(_logprobs(prompter, toolkit.model, unread))
    blind = _logprobs(prompter, toolkit.model, [(g, "", reply) for g, reply, _ in cases])
    results = []
    for (found, _, spans), without in zip(cases, blind, strict=True):
        with_passages = found.greedy.logprobs if is_read(found) else next(informed)
        inside = spans[:, 1] > 0
        results.append(Gain(spans[inside], with_passages[inside], without[inside]))
    return results
