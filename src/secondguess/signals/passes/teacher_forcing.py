"""Read given tokens, in passes of bounded size, with their common prefix computed once."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import torch

from secondguess.backends.transformers import plain
from secondguess.backends.transformers.attention import Pass, Watcher, extend, tree_attention
from secondguess.backends.transformers.choice import verdict_on
from secondguess.backends.transformers.plain import LoadInputs
from secondguess.backends.transformers.pool import Extension, Pool
from secondguess.backends.transformers.prompts import Prompter
from secondguess.backends.transformers.sampler import Asked, context_of, encode_all
from secondguess.errors import UserError
from secondguess.models.architectures import attention_lack
from secondguess.models.hardware import in_token_batches
from secondguess.records import Floats, Generation

Result = TypeVar("Result")
# From n steps' logits (n, V), their next tokens (n,) and states, L + 1 of (n, d), to a row each.
Reduce = Callable[[torch.Tensor, torch.Tensor, Sequence[torch.Tensor]], Floats]
# A pass holds one layer's attention weights at a time: heads x its tokens x positions.
PASS_TOKENS = {"cpu": 256, "mps": 256, "cuda": 1024}


def check_context(model: Any, names: Sequence[str], lengths: Sequence[int]) -> None:
    context = context_of(model.config)
    for name, length in zip(names, lengths, strict=True):
        if length > context:
            raise UserError(
                f"Asking about the answer to '{name}' takes {length} tokens, and the model's "
                f"context is {context}. Shorten that question, or leave out the detector or label."
            )


def _logprobs_of(logits: torch.Tensor, tokens: torch.Tensor, _: object) -> Floats:
    chosen = logits.float().log_softmax(-1).gather(1, tokens[:, None].to(logits.device))
    return chosen[:, 0].cpu().numpy()


class TeacherForcer:
    """A teacher forcer reads sequences, and keeps their last `margins` tokens unshared."""

    def __init__(
        self, model: Any, sequences: Sequence[list[int]], margins: Sequence[int] | None = None
    ) -> None:
        self.model = model
        self.sequences = sequences
        kept = margins or [1] * len(sequences)
        self.prefix = os.path.commonprefix([s[:-n] for s, n in zip(sequences, kept, strict=True)])
        self.pass_tokens = PASS_TOKENS[model.device.type]
        self._pool = Pool()

    def read_prefix(self, watcher: Watcher | None = None) -> Iterator[Pass]:
        """Yield the passes over the common prefix. Run this to its end before any `read`."""
        for start in range(0, len(self.prefix), self.pass_tokens):
            tokens = self.prefix[start : start + self.pass_tokens]
            yield self._extend([Extension([], tokens)], watcher)
            self._pool.prefix = self._pool.used

    def read(self, batch: Sequence[int], watcher: Watcher | None = None) -> Iterator[Pass]:
        """Yield the passes over a batch: one for short sequences, and several for a long one."""
        self._pool.rewind()
        rests = [self.sequences[index][len(self.prefix) :] for index in batch]
        paths: list[list[int]] = [[] for _ in batch]
        for start in range(0, max(map(len, rests)), self.pass_tokens):
            parts = (rest[start : start + self.pass_tokens] for rest in rests)
            done = self._extend([*map(Extension, paths, parts)], watcher)
            paths = done.paths
            yield done

    def steps(self, batch: Sequence[int], counts: Sequence[int], reduce: Reduce) -> list[Floats]:
        """Reduce the steps that predict the last `counts` tokens of a batch's sequences."""
        self._pool.rewind()
        rests = [self.sequences[index][len(self.prefix) :] for index in batch]
        # For each token that is fed, the one whose probability is wanted after it, or else -1.
        targets = [
            [-1] * (len(rest) - 1 - count) + rest[len(rest) - count :]
            for rest, count in zip(rests, counts, strict=True)
        ]
        paths: list[list[int]] = [[] for _ in batch]
        found = []
        for start in range(0, max(map(len, targets)), self.pass_tokens):
            part = slice(start, start + self.pass_tokens)
            following = torch.tensor([token for own in targets for token in own[part]])
            [wanted] = torch.where(following >= 0)
            extensions = [*map(Extension, paths, (rest[:-1][part] for rest in rests))]
            done = self._extend(extensions, None, wanted.tolist() or [0])
            paths = done.paths
            states = [layer[wanted] for layer in done.states]
            found.append(reduce(done.logits[: len(wanted)], following[wanted], states))
        return np.split(np.concatenate(found), np.cumsum(counts)[:-1])

    def logprobs(self, batch: Sequence[int], counts: Sequence[int]) -> list[Floats]:
        """Return the log-probabilities of the last `counts` tokens of a batch's sequences."""
        return self.steps(batch, counts, _logprobs_of)

    def each(self, run: Callable[[Sequence[int]], Sequence[Result]]) -> list[Result]:
        """Return every sequence's result, in order. `run` gets batches that `read` can take."""
        lengths = [len(sequence) - len(self.prefix) for sequence in self.sequences]
        results = dict(in_token_batches(lengths, self.pass_tokens, run))
        return [results[index] for index in range(len(results))]

    def _extend(
        self, extensions: list[Extension], watcher: Watcher | None, wanted: list[int] | None = None
    ) -> Pass:
        with torch.inference_mode(), tree_attention(self.model):
            return extend(self.model, self._pool, extensions, watcher, wanted)


class PlainForcer(TeacherForcer):
    """This one reads each sequence by itself, in one plain pass, which any model can."""

    def __init__(
        self, model: Any, sequences: Sequence[list[int]], inputs: Sequence[LoadInputs]
    ) -> None:
        self.model, self.sequences, self._inputs, self.prefix = model, sequences, inputs, []
        self.pass_tokens = 1  # so that each batch has one sequence
        self._has_attention = not attention_lack(model.config.to_dict())

    def read(self, batch: Sequence[int], watcher: Watcher | None = None) -> Iterator[Pass]:
        [index] = batch
        sequence, inputs = self.sequences[index], self._inputs[index]()
        with torch.inference_mode():
            if watcher and self._has_attention:
                logits, states = plain.watched_forward(self.model, sequence, inputs, watcher)
            else:
                logits, states = plain.forward(self.model, [sequence], inputs)
        last = torch.tensor([len(sequence) - 1])
        yield Pass([[]], logits[0], [state[0] for state in states], last, [0])

    def steps(self, batch: Sequence[int], counts: Sequence[int], reduce: Reduce) -> list[Floats]:
        [index], [count] = batch, counts
        sequence = self.sequences[index]
        with torch.inference_mode():
            logits, every = plain.forward(self.model, [sequence[:-1]], self._inputs[index](), count)
        states = [layer[0, -count:] for layer in every]
        return [reduce(logits[0], torch.tensor(sequence[-count:]), states)]


def forcer_of(
    model: Any,
    prompts: Sequence[list[int]],
    images: Mapping[int, LoadInputs],
    replies: Sequence[list[int]] | None = None,
    margins: Sequence[int] | None = None,
) -> TeacherForcer:
    """Return the fastest forcer that reads these prompts, and the replies after them, exactly."""
    replies = replies or [[]] * len(prompts)
    starts = (plain.decoder_input(model, prompt, {})[0] for prompt in prompts)
    sequences = [[*start, *reply] for start, reply in zip(starts, replies, strict=True)]
    verdict = verdict_on(model)
    if any(replies) and not verdict.is_causal:
        raise UserError(
            f"The tokens of {type(model).__name__} also see later ones, so its answers cannot be "
            "read again. Leave out the detectors that need a further pass."
        )
    if not images and max(map(len, sequences), default=0) <= verdict.pooled_up_to:
        return TeacherForcer(model, sequences, margins)

    def inputs_of(index: int) -> LoadInputs:
        return lambda: plain.decoder_input(model, prompts[index], images.get(index, dict)())[1]

    return PlainForcer(model, sequences, [*map(inputs_of, range(len(prompts)))])


def reply_logprobs(
    model: Any, prompts: Sequence[list[int]], replies: Sequence[list[int]]
) -> list[Floats]:
    """Return the log-probabilities of each reply's tokens after its prompt. None may be empty."""
    forcer = forcer_of(model, prompts, {}, replies, [len(reply) + 1 for reply in replies])
    deque(forcer.read_prefix(), maxlen=0)
    return forcer.each(lambda batch: forcer.logprobs(batch, [len(replies[i]) for i in batch]))


def force_answers(
    model: Any, generations: Sequence[Generation], prompter: Prompter | None = None
) -> tuple[TeacherForcer, list[range]]:
    """Return a forcer of the greedy answers, and their positions. Reasoning counts as prompt.

    Only images need the `prompter`, since their pixels are not stored.
    """
    images = {}
    for index, g in enumerate(generations):
        if g.image and prompter:
            images[index] = encode_all(prompter, [Asked.again(g)])[1][0]
    prompts = [g.prompt.tolist() for g in generations]
    replies = [[*g.greedy.reasoning.tolist(), *g.greedy.tokens.tolist()] for g in generations]
    counts = [len(g.greedy.tokens) for g in generations]
    forcer = forcer_of(model, prompts, images, replies, [count + 1 for count in counts])
    ends = map(len, forcer.sequences)
    return forcer, [range(end - count, end) for end, count in zip(ends, counts, strict=True)]
