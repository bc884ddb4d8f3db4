"""Choose the fastest reader that gives a model's own numbers, by trying each on a small tree."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from secondguess.backends.transformers import plain
from secondguess.backends.transformers.attention import extend
from secondguess.backends.transformers.plain import Inputs, LoadInputs
from secondguess.backends.transformers.pool import Extension, Pool
from secondguess.backends.transformers.readers import (
    CachedReader,
    FullyCachedReader,
    PlainReader,
    PooledReader,
    Prompts,
    Reader,
    rotation_changes_after,
)
from secondguess.errors import UserError, first_line
from secondguess.models.hardware import is_out_of_memory

log = logging.getLogger(__name__)

# For each step of the trial, the parents of its rows: they fork, swap places and end.
_PARENTS = ([0, -1, 0], [2, 1])
_PROMPT_TOKENS, _COMMON_TOKENS = 9, 3
# The largest error that is rounding, as a share of the logits' spread.
_EXACT, _ROUNDED = 2e-3, 0.15


@dataclass(frozen=True)
class Verdict:
    general: type[Reader]
    pooled_up_to: float  # tokens; 0 if the pooled attention cannot run the model
    is_causal: bool  # whether a token's state is the same whatever follows it
    slot_bytes: int = 0  # that a token takes in the pool


_VERDICTS: WeakKeyDictionary[Any, dict[bool, Verdict]] = WeakKeyDictionary()


class _Trial:
    """A trial is a tree of fixed tokens, with the logits that plain passes give along it."""

    def __init__(self, model: Any, prompt: Sequence[int], inputs: Inputs) -> None:
        self.model, self.inputs = model, inputs
        # Special tokens lie at the ends of a vocabulary.
        size = plain.text_config(model).vocab_size
        drawn = np.random.default_rng(0).integers(size // 4, size // 2, (4, _PROMPT_TOKENS))
        drawn[1, :_COMMON_TOKENS] = drawn[0, :_COMMON_TOKENS]
        self.prompts: Prompts = [prompt] if prompt else drawn[:2].tolist()
        self._tokens = drawn[2:].tolist()
        # The rows that last to the end, each with its prompt and its numbers in the three steps.
        self._lasting = [(0, 2, 0), (len(self.prompts) - 1, 1, 1)]
        self.expected = torch.cat([self._plainly(rows) for rows in self._lasting])

    def _answer(self, rows: tuple[int, ...]) -> list[int]:
        return [tokens[row] for tokens, row in zip(self._tokens, rows[1:], strict=False)]

    def _plainly(self, rows: tuple[int, ...]) -> Tensor:
        answer = self._answer(rows)
        start, inputs = plain.decoder_input(self.model, self.prompts[rows[0]], self.inputs)
        return plain.forward(self.model, [[*start, *answer]], inputs, len(rows))[0][0]

    def is_causal(self) -> bool:
        start, inputs = plain.decoder_input(self.model, self.prompts[0], self.inputs)
        return self._is_close(plain.forward(self.model, [start], inputs)[0][0], self.expected[:1])

    def run(self, reader: Reader) -> Tensor:
        reader.start(len(self.prompts[0]), len(_PARENTS), len(self.prompts))
        with reader.reading():
            steps = [reader.read(reader.begin(self.prompts, self.inputs))]
            for parents, tokens in zip(_PARENTS, self._tokens, strict=True):
                paths = reader.keep([steps[-1].paths[parent] for parent in parents])
                steps.append(reader.read([*map(Extension, paths, ([t] for t in tokens))]))
        return torch.stack([steps[t].logits[r] for own in self._lasting for t, r in enumerate(own)])

    def _watched(self, reader: Reader) -> Tensor:
        """Return the logits of the pooled attention's other form, which shows its weights."""
        whole = [Extension([], [*self.prompts[r[0]], *self._answer(r)]) for r in self._lasting]
        tokens = np.arange(sum(len(one.tokens) for one in whole)).reshape(len(whole), -1)
        wanted = tokens[:, -1 - len(_PARENTS) :].ravel().tolist()
        with reader.reading():
            return extend(self.model, Pool(), whole, lambda *_: None, wanted).logits

    def _is_close(self, found: Tensor, expected: Tensor) -> bool:
        found, expected = (x.float().cpu().clamp(min=-1e4) for x in (found, expected))
        errors = (found - expected).std(1) / expected.std(1).clamp(min=1e-6)
        is_quantised = getattr(self.model.config, "quantization_config", None)
        if self.model.dtype.itemsize >= 4 and not is_quantised:
            return bool(errors.max() <= _EXACT)
        # Rounding can send the odd token to another expert, so a third may differ.
        return bool(errors.quantile(2 / 3, interpolation="lower") <= _ROUNDED)

    def passes(self, kind: type[Reader], *, compare: bool = True) -> Reader | None:
        """Return the reader after its run, if it could run the model and gave its numbers."""
        settings = (self.prompts, 64, 1024) if kind is PooledReader else ()
        try:
            reader = kind(self.model, *settings)
            found = [self.run(reader), *([self._watched(reader)] if kind is PooledReader else [])]
            if not compare or all(self._is_close(one, self.expected) for one in found):
                return reader
            reason = "its numbers differ from a plain forward pass"
        except Exception as error:  # Any fault of a shortcut only means that it does not apply.
            if isinstance(error, RuntimeError) and is_out_of_memory(error):
                raise
            reason = first_line(error)
        log.info("%s is not run %s: %s", type(self.model).__name__, kind.name, reason)
        return None


def _pooled_up_to(model: Any, pool: Pool) -> float:
    """Return the length at which the model starts to do what a short trial cannot show."""
    config = plain.text_config(model)
    window, kinds = getattr(config, "sliding_window", None), getattr(config, "layer_types", None)
    kinds = kinds or ["sliding_attention"] * len(pool.windows)
    declared = [window if kind == "sliding_attention" else None for kind in kinds]
    # A layer that does not tell its attention function of its window has it only in its mask.
    pairs = zip(declared, pool.windows.values(), strict=False)
    limits = [size for pair in pairs if pair[0] != pair[1] for size in pair if size]
    return min(rotation_changes_after(model), *limits, math.inf)


def _judge(model: Any, prompt: Sequence[int], inputs: Inputs) -> Verdict:
    trial = _Trial(model, prompt, inputs)
    if not trial.is_causal():  # Then only `generate` defines what the model answers.
        if trial.passes(CachedReader, compare=False):
            return Verdict(CachedReader, 0, is_causal=False)
        raise ValueError("its tokens see later ones, and its rows cannot be forked")
    pooled = None if inputs or model.config.is_encoder_decoder else trial.passes(PooledReader)
    length, slot_bytes = 0.0, 0
    if isinstance(pooled, PooledReader):
        length, slot_bytes = _pooled_up_to(model, pooled.pool), pooled.pool.slot_bytes
    cached = FullyCachedReader if length else CachedReader
    has_cache = length == math.inf or trial.passes(cached)  # It is tried only if it is needed.
    if not length and not has_cache:
        log.warning("%s is read whole for each new token, which is slow.", type(model).__name__)
    return Verdict(cached if has_cache else PlainReader, length, True, slot_bytes)


def verdict_on(model: Any, prompt: Sequence[int] = (), image: LoadInputs | None = None) -> Verdict:
    """Try the readers once for each model, and once more on its first prompt with an image."""
    known = _VERDICTS.setdefault(model, {})
    if bool(image) not in known:
        try:
            with torch.inference_mode():
                known[bool(image)] = _judge(model, prompt, image() if image else {})
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise UserError(
                f"{type(model).__name__} cannot be run: {first_line(error)}\nName a "
                "model that transformers' `generate` can run on token ids."
            ) from error
    return known[bool(image)]
