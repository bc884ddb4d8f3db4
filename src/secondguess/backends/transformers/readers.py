"""Three ways for a model to read a tree's rows: pooled, on its own cache, and without a cache."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor
from transformers import DynamicCache

from secondguess.backends.transformers import plain
from secondguess.backends.transformers.attention import extend, tree_attention
from secondguess.backends.transformers.branches import Branches
from secondguess.backends.transformers.plain import Inputs
from secondguess.backends.transformers.pool import Extension, Pool
from secondguess.models.quiet import quietly

Prompts = Sequence[Sequence[int]]


@dataclass(frozen=True)
class Read:
    paths: list[list[int]]  # by which a row's children refer to it
    logits: Tensor  # (B, V)
    states: Tensor  # (B, L + 1, d)


def rotation_changes_after(model: Any) -> float:
    """Return the length beyond which LongRoPE rotates all positions anew, the earlier ones too."""
    config = plain.text_config(model)
    rope = getattr(config, "rope_parameters", None) or {}
    for settings in (rope, *rope.values()):  # which may be given by the kind of layer
        if isinstance(settings, dict) and settings.get("rope_type") == "longrope":
            return float(settings["original_max_position_embeddings"])
    return math.inf


class Reader(ABC):
    """A reader takes one batch of prompts at a time, and then its rows' tokens, step by step."""

    name: ClassVar[str]
    # If so, a batch's prompts are equally long, and every row is read in every step.
    in_lockstep: ClassVar[bool] = True

    def __init__(self, model: Any) -> None:
        self.model = model

    def start(self, prompt_tokens: int, answer_tokens: int, trees: int) -> None:  # noqa: B027
        """Forget all rows, and expect this many trees at once, with these lengths at most."""

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Enter this to read. In lockstep, leaving it ends the batch."""
        with torch.inference_mode(), plain.own_attention(self.model):
            yield

    @abstractmethod
    def begin(self, prompts: Prompts, inputs: Inputs) -> list[Extension]:
        """Return what there is to read of each prompt. With `inputs`, there is only one."""

    def passes(self, extensions: Sequence[Extension]) -> Iterator[slice]:
        yield slice(None)

    @abstractmethod
    def read(self, extensions: Sequence[Extension]) -> Read: ...

    def keep(self, paths: list[list[int]]) -> list[list[int]]:
        """After each step, take the path of every row that goes on, and return its new one."""
        return paths


class PooledReader(Reader):
    """The fast path: rows share their keys and values, which `branches` lays out."""

    name, in_lockstep = "pooled", False

    def __init__(self, model: Any, prompts: Prompts, pass_tokens: int, pass_slots: int) -> None:
        super().__init__(model)
        self.pool, self.pass_tokens, self._pass_slots = Pool(), pass_tokens, pass_slots
        common = os.path.commonprefix([list(prompt[:-1]) for prompt in prompts])
        with self.reading():
            for start in range(0, len(common), pass_tokens):
                extend(model, self.pool, [Extension([], common[start : start + pass_tokens])])
                self.pool.prefix = self.pool.used

    def start(self, prompt_tokens: int, answer_tokens: int, trees: int) -> None:
        self.pool.rewind()
        self.branches = Branches(self.pool, prompt_tokens - self.pool.prefix, answer_tokens, trees)

    @contextmanager
    def reading(self) -> Iterator[None]:
        with torch.inference_mode(), tree_attention(self.model):
            yield

    def begin(self, prompts: Prompts, inputs: Inputs) -> list[Extension]:
        return [self.all_but_last_pass(prompt, self.branches) for prompt in prompts]

    def all_but_last_pass(self, prompt: Sequence[int], pool: Pool | Branches) -> Extension:
        path: list[int] = []
        rest, size = prompt[self.pool.prefix :], self.pass_tokens
        while len(rest) > size:
            [path] = extend(self.model, pool, [Extension(path, rest[:size], is_prompt=True)]).paths
            rest = rest[size:]
        return Extension(path, rest, is_prompt=True)

    def passes(self, extensions: Sequence[Extension]) -> Iterator[slice]:
        """Cut the answers' tokens, which come first, into even passes, and then the prompts."""
        start = answers = sum(not extension.is_prompt for extension in extensions)
        count = -(-answers // self.pass_tokens)
        for index in range(count):
            yield slice(answers * index // count, answers * (index + 1) // count)
        new = slots = 0
        for index, extension in enumerate(extensions[answers:], answers):
            own_new = len(extension.tokens)
            own_slots = own_new + (extension.path[1] if extension.path else 0)
            new, slots, count = max(new, own_new), max(slots, own_slots), index - start + 1
            if count > 1 and (count * new > self.pass_tokens or count * slots > self._pass_slots):
                yield slice(start, index)
                start, new, slots = index, own_new, own_slots
        if start < len(extensions):
            yield slice(start, None)

    def read(self, extensions: Sequence[Extension]) -> Read:
        done = extend(self.model, self.branches, extensions)
        return Read(done.paths, done.logits, done.last_states)

    def keep(self, paths: list[list[int]]) -> list[list[int]]:
        return self.branches.keep(paths)


def _last(logits: Tensor, states: Sequence[Tensor], paths: list[list[int]]) -> Read:
    return Read(paths, logits[:, -1], torch.stack([s[:, -1].to(logits.device) for s in states], 1))


class CachedReader(Reader):
    """The general path: it calls the model as `generate` does, and forks rows as beam search does.

    Nothing is padded, which recurrent layers and relative positions could get wrong. A row's path
    is its number in the step before.
    """

    name = "cached"

    def begin(self, prompts: Prompts, inputs: Inputs) -> list[Extension]:
        self._inputs = plain.on_device(self.model, inputs)
        return [Extension([], prompt) for prompt in prompts]

    @contextmanager
    def reading(self) -> Iterator[None]:
        with super().reading(), quietly():
            try:
                yield
            finally:
                self._arguments: dict[str, Any] = {}  # which hold the cache

    def _prepare(self, tokens: Tensor) -> None:
        """Let `generate` make the cache, the masks and the positions, and run any encoder."""

        def keep(model: Any, input_ids: Tensor, **arguments: Any) -> Tensor:
            for unused in ("logits_processor", "stopping_criteria", "generation_config"):
                del arguments[unused]
            self._tokens, self._arguments = input_ids, arguments
            return input_ids

        self.model.generate(
            **{**self._inputs, "input_ids": tokens, "attention_mask": torch.ones_like(tokens)},
            custom_generate=keep,
            max_new_tokens=1,
            use_cache=True,
            # These undo what a checkpoint's own generation config may say.
            **{"do_sample": False, "num_beams": 1, "num_return_sequences": 1},
            **{"cache_implementation": None, "min_length": 0, "stop_strings": None},
        )

    def _fork(self, parents: Tensor) -> None:
        arguments = self._arguments
        arguments["cache"].reorder_cache(parents)
        for key, value in arguments.items():
            if isinstance(value, Tensor) and key.endswith(("_ids", "attention_mask")):
                rows_at = int(key == "position_ids" and value.ndim == 3)  # with an image's axes
                if value.shape[rows_at] == len(self._tokens):
                    arguments[key] = value.index_select(rows_at, parents.to(value.device))
        if encoded := arguments.get("encoder_outputs"):
            states = encoded.last_hidden_state
            encoded.last_hidden_state = states[parents.to(states.device)]
        self._tokens = self._tokens[parents]

    def read(self, extensions: Sequence[Extension]) -> Read:
        model, is_first = self.model, not extensions[0].path
        new = torch.as_tensor([extension.tokens for extension in extensions], device=model.device)
        if is_first:
            self._prepare(new)
        else:
            parents = [extension.path[0] for extension in extensions]
            if parents != [*range(len(self._tokens))]:
                self._fork(torch.as_tensor(parents, device=model.device))
            self._tokens = torch.cat([self._tokens, new], 1)
            if self._tokens.shape[1] == rotation_changes_after(model) + 1 and not self._inputs:
                is_first = True  # The cached keys no longer hold.
                self._prepare(self._tokens)
        given = model.prepare_inputs_for_generation(
            self._tokens,
            next_sequence_length=None if is_first else 1,
            is_first_iteration=is_first,
            **self._arguments,
        )
        output = model(**given | {"output_hidden_states": True, "return_dict": True})
        # This is how transformers' guide has a custom decoding loop go on.
        self._arguments = model._update_model_kwargs_for_generation(
            output, self._arguments, is_encoder_decoder=model.config.is_encoder_decoder
        )
        paths = [[row] for row in range(len(extensions))]
        return _last(output.logits, plain.states_of(model, output), paths)


class FullyCachedReader(CachedReader):
    """Its cache forgets nothing. So only the masks apply a window, as in a plain pass."""

    def _prepare(self, tokens: Tensor) -> None:
        super()._prepare(tokens)
        self._arguments["cache"] = DynamicCache()


class PlainReader(Reader):
    """The last resort: each row is read whole in each step."""

    name = "plain"

    def begin(self, prompts: Prompts, inputs: Inputs) -> list[Extension]:
        self._inputs, self._prompts = inputs, prompts
        return [Extension([index], []) for index in range(len(prompts))]

    def read(self, extensions: Sequence[Extension]) -> Read:
        """A path is the number of the row's prompt, and then the answer's tokens."""
        paths = [[*extension.path, *extension.tokens] for extension in extensions]
        rows = []
        for index, *answer in paths:
            start, inputs = plain.decoder_input(self.model, self._prompts[index], self._inputs)
            rows.append(_last(*plain.forward(self.model, [[*start, *answer]], inputs), []))
        logits, states = zip(*((row.logits, row.states) for row in rows), strict=True)
        return Read(paths, torch.cat(logits), torch.cat(states))
