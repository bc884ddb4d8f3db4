"""Read given tokens, in passes of bounded size, with their common prefix computed once."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import torch

from secondguess.errors import UserError
from secondguess.generation.attention import Extension, Pass, Pool, Watcher, extend, tree_attention
from secondguess.models.hardware import in_batches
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


class Reader:
    """`margins` says how many of each sequence's last tokens must stay out of the shared prefix."""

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
        """Run this to its end before any other reading."""
        for start in range(0, len(self.prefix), self.pass_tokens):
            tokens = self.prefix[start : start + self.pass_tokens]
            yield self._extend([Extension([], tokens)], watcher)
            self._pool.prefix = self._pool.used

    def read(self, batch: Sequence[int], watcher: Watcher | None = None) -> Iterator[Pass]:
        """A batch of short sequences takes one pass, and a long sequence several."""
        self._pool.used = self._pool.prefix
        rests = [self.sequences[index][len(self.prefix) :] for index in batch]
        paths: list[list[int]] = [[] for _ in batch]
        for start in range(0, max(map(len, rests)), self.pass_tokens):
            parts = (rest[start : start + self.pass_tokens] for rest in rests)
            done = self._extend([*map(Extension, paths, parts)], watcher)
            paths = done.paths
            yield done

    def each(self, run: Callable[[Sequence[int]], Sequence[Result]]) -> list[Result]:
        """Every sequence's result, in order. `run` gets batches that `read` can take."""
        waiting = sorted(range(len(self.sequences)), key=lambda i: -len(self.sequences[i]))
        results: dict[int, Result] = {}
        while waiting:
            size = max(1, self.pass_tokens // (len(self.sequences[waiting[0]]) - len(self.prefix)))
            batch, waiting = waiting[:size], waiting[size:]
            results |= zip(batch, in_batches(batch, size, run), strict=True)
        return [results[index] for index in range(len(results))]

    def _extend(self, extensions: list[Extension], watcher: Watcher | None) -> Pass:
        with torch.inference_mode(), tree_attention(self.model):
            return extend(self.model, self._pool, extensions, watcher)


def answer_reader(model: Any, generations: Sequence[Generation]) -> tuple[Reader, list[range]]:
    """With each greedy answer's positions. A reasoning block counts with the prompt."""
    sequences = [
        [*g.prompt.tolist(), *g.greedy.reasoning.tolist(), *g.greedy.tokens.tolist()]
        for g in generations
    ]
    answers = [
        range(len(sequence) - len(g.greedy.tokens), len(sequence))
        for sequence, g in zip(sequences, generations, strict=True)
    ]
    return Reader(model, sequences, [len(answer) + 1 for answer in answers]), answers
