"""Read given tokens, in passes of bounded size, with their common prefix computed once."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import torch

from secondguess.backends.transformers.attention import (
    Extension,
    Pass,
    Pool,
    Watcher,
    extend,
    tree_attention,
)
from secondguess.errors import UserError
from secondguess.models.hardware import in_token_batches
from secondguess.records import Generation

Result = TypeVar("Result")
# A pass holds one layer's attention weights at a time: heads x its tokens x positions.
PASS_TOKENS = {"cpu": 256, "cuda": 1024}


def check_context(model: Any, names: Sequence[str], lengths: Sequence[int]) -> None:
    context = getattr(model.config.get_text_config(), "max_position_embeddings", None)
    for name, length in zip(names, lengths, strict=True):
        if context and length > context:
            raise UserError(
                f"Asking about the answer to '{name}' takes {length} tokens, and the model's "
                f"context is {context}. Shorten that question, or leave out the detector or label."
            )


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
        self._pool.used = self._pool.prefix
        rests = [self.sequences[index][len(self.prefix) :] for index in batch]
        paths: list[list[int]] = [[] for _ in batch]
        for start in range(0, max(map(len, rests)), self.pass_tokens):
            parts = (rest[start : start + self.pass_tokens] for rest in rests)
            done = self._extend([*map(Extension, paths, parts)], watcher)
            paths = done.paths
            yield done

    def each(self, run: Callable[[Sequence[int]], Sequence[Result]]) -> list[Result]:
        """Return every sequence's result, in order. `run` gets batches that `read` can take."""
        lengths = [len(sequence) - len(self.prefix) for sequence in self.sequences]
        results = dict(in_token_batches(lengths, self.pass_tokens, run))
        return [results[index] for index in range(len(results))]

    def _extend(self, extensions: list[Extension], watcher: Watcher | None) -> Pass:
        with torch.inference_mode(), tree_attention(self.model):
            return extend(self.model, self._pool, extensions, watcher)


def force_answers(
    model: Any, generations: Sequence[Generation]
) -> tuple[TeacherForcer, list[range]]:
    """Return a forcer of the greedy answers, and their positions. Reasoning counts as prompt."""
    sequences = [
        [*g.prompt.tolist(), *g.greedy.reasoning.tolist(), *g.greedy.tokens.tolist()]
        for g in generations
    ]
    answers = [
        range(len(sequence) - len(g.greedy.tokens), len(sequence))
        for sequence, g in zip(sequences, generations, strict=True)
    ]
    return TeacherForcer(model, sequences, [len(answer) + 1 for answer in answers]), answers
