"""Run a transformers model on the nodes of a token tree, without padding or copying caches.

The model is transformers' own. It gets the new tokens of all rows as one packed sequence with
explicit positions, and its attention layers call `_attend` through `AttentionInterface`. Every
token's keys and values are written once, to a slot of one pool. A row is the list of slots on its
path, so forking a row copies a list of integers. The prompts' common prefix takes the first
slots, and all rows attend to it in one product.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from secondguess.records import Ints

_NAME = "secondguess_tree"

# Sees a layer's number, the new tokens' positions (B, R), and their attention weights by position,
# (key heads, B, R, heads for each key head, positions). Rows are filled up with their last token.
Watcher = Callable[[int, Tensor, Tensor], None]


@dataclass(frozen=True)
class Extension:
    """An extension adds new tokens to the end of a path."""

    path: list[int]  # the slots of the earlier tokens, without the common prefix
    tokens: Sequence[int]


class Pool:
    """The pool holds every layer's keys and values, by slot."""

    def __init__(self) -> None:
        self.prefix = 0
        self.used = 0
        self.windows: dict[int, int | None] = {}  # by layer, as the model gave them
        self._layers: dict[int, Tensor] = {}  # (2, key heads, capacity, head width)

    def write(self, layer: int, key: Tensor, value: Tensor) -> Tensor:
        """Put `key` and `value`, each (key heads, tokens, head width), in the newest slots."""
        start = self.used - key.shape[1]
        stored = self._layers.get(layer)
        if stored is None or stored.shape[2] < self.used:
            grown = key.new_empty(2, key.shape[0], self.used * 3 // 2, key.shape[2])
            if stored is not None:
                grown[:, :, :start] = stored[:, :, :start]
            stored = self._layers[layer] = grown
        stored[0, :, start : self.used] = key
        stored[1, :, start : self.used] = value
        return stored

    @property
    def slot_bytes(self) -> int:
        return sum(stored[:, :, 0].nbytes for stored in self._layers.values())

    def rewind(self) -> None:
        """Forget all but the common prefix."""
        self.used = self.prefix
        for layer, stored in self._layers.items():
            self._layers[layer] = stored[:, :, : self.prefix].clone()


@dataclass
class _Layout:
    """A forward pass has B rows, with up to R new tokens and up to S slots on their paths."""

    pool: Pool
    paths: Tensor  # (B, S), padded
    queries: Tensor  # (B, R): indices in the packed sequence, padded
    positions: Tensor  # (B, R)
    real: Tensor  # (tokens,): where in B * R the packed tokens are
    watcher: Watcher | None
    layers_run: int = 0
    _masks: dict[int | None, Tensor] = field(default_factory=dict)

    def mask(self, window: int | None) -> Tensor:
        """Return the additive mask (B, R, 1, prefix + S). Causality hides a row's padding."""
        if window not in self._masks:
            keys = torch.arange(self.pool.prefix + self.paths.shape[1], device=self.paths.device)
            distance = self.positions[:, :, None, None] - keys
            hidden = distance < 0 if window is None else (distance < 0) | (distance >= window)
            self._masks[window] = torch.where(hidden, -torch.inf, 0.0)
        return self._masks[window]


def _product(left: Tensor, right: Tensor) -> Tensor:
    """Multiply matrices. On CUDA, `@` hands inner size 1 to Triton, which needs a C compiler."""
    return left * right if left.shape[-1] == 1 else left @ right


def _attend(
    module: nn.Module,
    query: Tensor,  # (1, heads, tokens, width)
    key: Tensor,  # (1, key heads, tokens, width)
    value: Tensor,
    attention_mask: None,
    *,
    tree_layout: _Layout | None = None,
    scaling: float | None = None,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    layout = tree_layout
    if layout is None or key.shape != value.shape or options.get("s_aux") is not None:
        raise _unsupported(type(module).__name__)
    stored = layout.pool.write(layout.layers_run, key[0], value[0])
    layout.pool.windows[layout.layers_run] = sliding_window
    layout.layers_run += 1
    device, prefix = query.device, layout.pool.prefix
    heads, width = key.shape[1], key.shape[3]
    (rows, slots), new = layout.paths.shape, layout.queries.shape[1]

    # Scores are in float32 whatever the model's dtype, as in the fused kernels.
    queries = query[0].transpose(0, 1).index_select(0, layout.queries.flatten().to(device))
    queries = queries.view(rows * new, heads, -1, width).transpose(0, 1).contiguous().float()
    queries = (queries * (scaling or width**-0.5)).view(heads, rows, -1, width)
    shared = stored[:, :, :prefix].float()
    paths = layout.paths.to(device)
    # A processor is several times faster while the gathered keys fit in its cache.
    block = rows if query.is_cuda else max(1, 2**19 // (heads * slots * width))

    def on_paths(left: Tensor, part: int) -> Tensor:
        """Multiply each row by the keys (0), transposed, or the values (1) on its own path."""
        products = []
        for piece, own in zip(left.split(block, 1), paths.split(block), strict=True):
            right = stored[part].index_select(1, own.flatten()).float().unflatten(1, own.shape)
            products.append(_product(piece, right if part else right.mT))
        return torch.cat(products, 1)

    to_shared = (queries.flatten(1, 2) @ shared[0].mT).unflatten(1, queries.shape[1:3])
    scores = torch.cat([to_shared, on_paths(queries, 0)], -1)  # (heads, B, R * group, prefix + S)
    if softcap is not None:
        scores = torch.tanh(scores / softcap) * softcap
    scores.unflatten(2, (new, -1)).add_(layout.mask(sliding_window).to(device))
    weights = scores.softmax(-1)
    if layout.watcher:
        layout.watcher(layout.layers_run - 1, layout.positions, weights.unflatten(2, (new, -1)))
    output = on_paths(weights[..., prefix:], 1)
    output.flatten(1, 2).baddbmm_(weights[..., :prefix].flatten(1, 2), shared[1])

    output = output.to(query.dtype).view(heads, rows * new, -1, width).transpose(0, 1)
    return output.index_select(0, layout.real.to(device)).flatten(1, 2)[None], None


AttentionInterface.register(_NAME, _attend)


def _unsupported(name: str) -> NotImplementedError:
    return NotImplementedError(f"{name} has more than ordinary full or sliding-window attention.")


def _leave_positions_on_processor(model: Any) -> None:
    """Keep accelerate from moving `logits_to_keep` to the first of several GPUs.

    It indexes the last GPU's states, which it can do from the processor.
    """
    hook = getattr(model, "_hf_hook", None)
    if hook is not None and hasattr(hook, "skip_keys"):
        skipped = [hook.skip_keys] if isinstance(hook.skip_keys, str) else hook.skip_keys or []
        hook.skip_keys = sorted({*skipped, "logits_to_keep"})


@contextmanager
def attention_by(model: Any, name: str) -> Iterator[None]:
    """Switch the language model's attention function, and restore it afterwards."""
    config = model.config.get_text_config()
    # If transformers ever ignores this private setting, `extend` notices, and a slower path runs.
    original = getattr(config, "_attn_implementation", None)
    config._attn_implementation = name
    try:
        yield
    finally:
        config._attn_implementation = original


def tree_attention(model: Any) -> AbstractContextManager[None]:
    """Route the model's attention through this module."""
    kinds = set(getattr(model.config.get_text_config(), "layer_types", None) or ())
    if kinds - {"full_attention", "sliding_attention"} or not model.is_backend_compatible():
        raise _unsupported(type(model).__name__)
    _leave_positions_on_processor(model)
    return attention_by(model, _NAME)


def padded(rows: Sequence[Sequence[int]]) -> Ints:
    """Return a rectangle in which each row is filled up with its own last value."""
    table = np.empty((len(rows), max(map(len, rows))), dtype=np.int64)
    for line, row in zip(table, rows, strict=True):
        line[: len(row)] = row
        line[len(row) :] = row[-1]
    return table


@dataclass(frozen=True)
class Pass:
    paths: list[list[int]]  # with the new tokens
    logits: Tensor  # (B, V): at each extension's last token
    states: Sequence[Tensor]  # L + 1 of (tokens, d): one extension after the other
    last: Tensor  # (B,): where each ends in `states`
    starts: list[int]  # the position of each one's first token

    @property
    def spans(self) -> list[tuple[int, int]]:
        """Return each extension's [start, end) in `states`."""
        return [*pairwise([0, *(self.last + 1).tolist()])]

    @property
    def last_states(self) -> Tensor:
        """Return the states at each extension's last token, as (B, L + 1, d)."""
        return torch.stack([state.to(self.last.device)[self.last] for state in self.states], 1)


def extend(
    model: Any,
    pool: Pool,
    extensions: Sequence[Extension],
    watcher: Watcher | None = None,
    wanted: Sequence[int] | None = None,
) -> Pass:
    """Feed every extension in one forward pass, inside `tree_attention`.

    `wanted` are the tokens whose logits and states count in place of each extension's last.
    """
    paths, queries, positions = [], [], []
    first_slot = pool.used
    for extension in extensions:
        count, start = len(extension.tokens), pool.prefix + len(extension.path)
        paths.append([*extension.path, *range(pool.used, pool.used + count)])
        queries.append(range(pool.used - first_slot, pool.used - first_slot + count))
        positions.append(range(start, start + count))
        pool.used += count
    longest = max(map(len, queries))
    real = [row * longest + i for row, new in enumerate(queries) for i in range(len(new))]

    def tensor(values: Any) -> Tensor:
        return torch.as_tensor(values, device=model.device)

    layout = _Layout(
        pool,
        tensor(padded(paths)),
        tensor(padded(queries)),
        tensor(padded(positions)),
        tensor(real),
        watcher,
    )
    last = [new[-1] for new in queries] if wanted is None else wanted
    output = model(
        input_ids=tensor([[token for extension in extensions for token in extension.tokens]]),
        position_ids=layout.positions.flatten()[layout.real][None],
        use_cache=False,
        output_hidden_states=True,
        logits_to_keep=torch.tensor(last),  # indexes whichever GPU holds the last layer
        tree_layout=layout,
    )
    if layout.layers_run != len(output.hidden_states) - 1:
        raise _unsupported(type(model).__name__)
    states = [state[0] for state in output.hidden_states]
    return Pass(paths, output.logits[0], states, tensor(last), [new.start for new in positions])
