"""Read answers by teacher forcing under their task's plain prompt."""

import logging
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from secondguess.backends.transformers.plain import LoadInputs
from secondguess.backends.transformers.prompts import Prompter
from secondguess.backends.transformers.sampler import Asked, context_of, encode_all
from secondguess.records import Answer, Floats, Generation
from secondguess.signals.passes.features import bits_of
from secondguess.signals.passes.teacher_forcing import forcer_of
from secondguess.signals.rereading import Rereading, has_stop_step
from secondguess.tasks.plain import plain_template, plain_text

log = logging.getLogger(__name__)

DEPTHS = (0.5, 0.75, 1)  # of the layers whose mean states are kept
_UNREAD = Rereading(np.empty(0, np.float32), np.empty(0, np.float32), np.empty(0, np.uint16))
_TOO_LONG = {
    "short": "without that prompt's examples",
    "own": "under their own prompt again",
}


@dataclass(frozen=True)
class Reading:
    kind: str  # Those of one kind share their first tokens.
    prompt: list[int]
    reply: list[int]
    image: LoadInputs | None = None


def _stop(answer: Answer) -> list[int]:
    return [int(answer.stop_token or 0)] if has_stop_step(answer) else []


class Readings:
    """This finds the tokens that are read for each answer."""

    def __init__(self, model: Any, own: Prompter) -> None:
        self._own, self._context = own, context_of(model.config)
        self._plain = plain_template(own.wording, own.examples)
        # The text is written here, and these add its answer prefix and special tokens. An image
        # has its place in the chat template, so that stays for it.
        frame = replace(self._plain, instruction="", template="{question}", examples=())
        self._of_text = Prompter(own.tokenizer, 0, frame, plain=True, style=own.style)
        self._of_image = Prompter(own.tokenizer, 0, frame, style=replace(own.style, thinking=False))

    def _reply(self, prompter: Prompter, answer: Answer) -> list[int]:
        """A new line ends the answer. Where none can, the token that ended it before does."""
        tokens = prompter.encode_answer(answer.text)
        if answer.stop_token is None:
            return tokens
        if not prompter.is_chat and not prompter.style.for_encoder:
            # Many tokenizers have one token for a full stop and a new line. Others drop new lines.
            ended = prompter.encode_answer(f"{answer.text}\n")
            if ended != tokens:
                return ended
        return tokens + _stop(answer)

    def _plainly(self, found: Generation, with_examples: bool) -> Reading:
        plain = self._plain if with_examples else replace(self._plain, examples=())
        text = plain_text(plain, found.question, found.context, found.history)
        if not found.image:
            kind = "whole" if with_examples else "short"
            return Reading(
                kind, self._of_text.encode(text), self._reply(self._of_text, found.greedy)
            )
        prompter = self._of_image.with_image
        prompt, image = prompter.encode_with(found.image, text, "")
        return Reading("image", prompt, self._reply(prompter, found.greedy), image)

    def _fits(self, reading: Reading) -> bool:
        prompt, reply = len(reading.prompt), len(reading.reply)
        length = max(prompt, reply) if self._own.style.for_encoder else prompt + reply
        return reply > 0 and length <= self._context

    def of(self, found: Generation) -> Reading:
        """Return the plain prompt, without examples if need be, or else the prompt that did fit."""
        # Our examples have no images, and show how to answer without looking.
        for with_examples in (False,) if found.image else (True, False):
            if self._fits(reading := self._plainly(found, with_examples)):
                return reading
        answer = found.greedy
        image = encode_all(self._own, [Asked.again(found)])[1].get(0)
        prompt = [*found.prompt.tolist(), *answer.reasoning.tolist()]
        return Reading("own", prompt, [*answer.tokens.tolist(), *_stop(answer)], image)


def _rows(logits: Tensor, tokens: Tensor, states: Sequence[Tensor]) -> Floats:
    """Return a row for each step: the token's log-probability, the entropy, and the states."""
    logprobs = logits.float().log_softmax(1)
    chosen = logprobs.gather(1, tokens[:, None].to(logits.device))
    entropy = torch.special.entr(logprobs.exp()).sum(1, keepdim=True)
    kept = (states[int(depth * (len(states) - 1))] for depth in DEPTHS)
    return torch.cat([part.float().cpu() for part in (chosen, entropy, *kept)], 1).numpy()


def _reduced(rows: Floats) -> Rereading:
    means = torch.from_numpy(rows[:, 2:].mean(0).reshape(len(DEPTHS), -1))
    return Rereading(rows[:, 0].copy(), rows[:, 1].copy(), bits_of(means))


def _read(model: Any, readings: Sequence[Reading]) -> list[Rereading]:
    prompts, replies = [one.prompt for one in readings], [one.reply for one in readings]
    images = {index: one.image for index, one in enumerate(readings) if one.image}
    forcer = forcer_of(model, prompts, images, replies, [len(reply) + 1 for reply in replies])
    deque(forcer.read_prefix(), maxlen=0)

    def run(batch: Sequence[int]) -> list[Rereading]:
        return [*map(_reduced, forcer.steps(batch, [len(replies[i]) for i in batch], _rows))]

    return forcer.each(run)


def read_again(model: Any, own: Prompter, generations: Sequence[Generation]) -> list[Rereading]:
    """Return each answer's reading. That of an empty answer is empty."""
    readings = Readings(model, own)
    groups: dict[str, dict[int, Reading]] = {}
    for index, found in enumerate(generations):
        if found.greedy.text:
            reading = readings.of(found)
            groups.setdefault(reading.kind, {})[index] = reading
    read: dict[int, Rereading] = {}
    for kind, group in groups.items():
        if kind in _TOO_LONG:
            log.warning(
                "The plain prompt exceeds the model's context for %d of the answers, first for "
                "'%s'. `reread` and `stack` read those %s. Shorten the questions to avoid that.",
                *(len(group), generations[min(group)].id, _TOO_LONG[kind]),
            )
        read |= zip(group, _read(model, [*group.values()]), strict=True)
    return [read.get(index, _UNREAD) for index in range(len(generations))]
