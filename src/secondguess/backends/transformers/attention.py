"""Run a transformers model on the nodes of a token tree, without padding or copying caches.

The model is transformers' own. It gets the new tokens of all rows as one packed sequence with
explicit positions, and its attention layers call `_attend` through `AttentionInterface`. That
writes their keys and values to a pool, and attends to what the pool's plan names.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AttentionInterface

from secondguess.backends.transformers import fused
from secondguess.backends.transformers.branches import Branches
from secondguess.backends.transformers.parts import AttentionInParts
from secondguess.backends.transformers.pool import Extension, Plan, Pool, padded
from secondguess.backends.transformers.transfer import upload

_NAME = "secondguess_tree"

# Sees a layer's number, the new tokens' positions (B, R), and their attention weights by position,
# (key heads, B, R, heads for each key head, positions). Rows are filled up with their last token.
Watcher = Callable[[int, Tensor, Tensor], None]


def _product(left: Tensor, right: Tensor) -> Tensor:
    """Multiply matrices. On CUDA, `@` hands inner size 1 to Triton, which needs a C compiler."""
    return left * right if left.shape[-1] == 1 else left @ right


def _capped(scores: Tensor, softcap: float | None) -> Tensor:
    return scores if softcap is None else torch.tanh(scores / softcap) * softcap


def _unfused(
    softcap: float | None,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float,
) -> tuple[Tensor, Tensor]:
    """This kernel runs anywhere, and can cap scores. They are in float32, as in the fused ones."""
    scores = _capped(_product(query.float() * scale, key.float().mT), softcap)
    if is_causal:
        mask = scores.new_full(scores.shape[2:], -torch.inf).triu(1)
    if mask is not None:
        scores += mask
    return _product(scores.softmax(-1), value.float()), scores.logsumexp(-1)


class _Layout:
    """A layout takes a plan through the layers of one forward pass."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.layers_run = plan, 0
        self.positions = np.concatenate(plan.positions)
        self._slots: dict[torch.device, Tensor] = {}
        self._parts: dict[object, AttentionInParts] = {}

    def write(self, key: Tensor, value: Tensor, window: int | None) -> None:
        if key.device not in self._slots:
            self._slots[key.device] = upload(self.plan.slots, key.device)
        self.plan.pool.write(self.layers_run, self._slots[key.device], key[0], value[0])
        self.plan.pool.windows[self.layers_run] = window

    def attend(
        self, query: Tensor, key_heads: int, scale: float, window: int | None, softcap: float | None
    ) -> Tensor:
        kind = query.device, query.dtype, query.shape[1], key_heads, window
        if kind not in self._parts:
            parts = self.plan.parts
            self._parts[kind] = AttentionInParts(parts, self.positions, query, key_heads, window)
        kernel = fused.kernel_for(query.device, query.dtype, query.shape[3])
        blocks = max(len(part.readers) for part in self.plan.parts)
        if kernel is None or softcap is not None or blocks > fused.MOST_BLOCKS:
            kernel = partial(_unfused, softcap)
        return self._parts[kind](self.layers_run, query, kernel, scale)


class _WatchedLayout(_Layout):
    """This one forms the weights, of B rows with up to R new tokens and S slots on their paths."""

    def __init__(self, plan: Plan, watcher: Watcher, device: torch.device) -> None:
        super().__init__(plan)
        self._watcher, counts = watcher, [*map(len, plan.positions)]
        tokens = [range(*span) for span in pairwise([0, *accumulate(counts)])]
        self._paths, self._queries, self._positions = (
            upload(padded(rows), device) for rows in (plan.paths, tokens, plan.positions)
        )
        is_real = np.arange(max(counts)) < np.array(counts)[:, None]
        self._real = upload(np.flatnonzero(is_real), device)  # where in B * R the tokens are
        self._masks: dict[int | None, Tensor] = {}

    def _mask(self, window: int | None) -> Tensor:
        """Return the additive mask (B, R, 1, prefix + S). Causality hides a row's padding."""
        if window not in self._masks:
            count = self.plan.pool.prefix + self._paths.shape[1]
            keys = torch.arange(count, device=self._paths.device)
            distance = self._positions[:, :, None, None] - keys
            hidden = distance < 0 if window is None else (distance < 0) | (distance >= window)
            self._masks[window] = torch.where(hidden, -torch.inf, 0.0)
        return self._masks[window]

    def attend(
        self, query: Tensor, key_heads: int, scale: float, window: int | None, softcap: float | None
    ) -> Tensor:
        stored, prefix = self.plan.pool.layers[self.layers_run], self.plan.pool.prefix
        (rows, new), device, width = self._queries.shape, query.device, query.shape[3]
        queries = query[0].transpose(0, 1).index_select(0, self._queries.flatten().to(device))
        queries = queries.view(rows * new, key_heads, -1, width).transpose(0, 1).contiguous()
        queries = (queries.float() * scale).view(key_heads, rows, -1, width)
        shared = stored[:, :, :prefix].float()
        own = stored.index_select(2, self._paths.flatten().to(device)).float()
        own = own.unflatten(2, self._paths.shape)

        to_shared = (queries.flatten(1, 2) @ shared[0].mT).unflatten(1, queries.shape[1:3])
        # The scores are (key heads, B, R * group, prefix + S).
        scores = _capped(torch.cat([to_shared, _product(queries, own[0].mT)], -1), softcap)
        scores.unflatten(2, (new, -1)).add_(self._mask(window).to(device))
        weights = scores.softmax(-1)
        self._watcher(self.layers_run, self._positions, weights.unflatten(2, (new, -1)))
        output = _product(weights[..., prefix:], own[1])
        output.flatten(1, 2).baddbmm_(weights[..., :prefix].flatten(1, 2), shared[1])

        output = output.to(query.dtype).view(key_heads, rows * new, -1, width).transpose(0, 1)
        return output.index_select(0, self._real.to(device)).flatten(1, 2)[None]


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
    layout.write(key, value, sliding_window)
    scale = scaling or key.shape[3] ** -0.5
    output = layout.attend(query, key.shape[1], scale, sliding_window, softcap)
    layout.layers_run += 1
    return output, None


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
    pool: Pool | Branches,
    extensions: Sequence[Extension],
    watcher: Watcher | None = None,
    wanted: Sequence[int] | None = None,
) -> Pass:
    """Feed every extension in one forward pass, inside `tree_attention`.

    `wanted` are the tokens whose logits and states count in place of each extension's last. A
    watcher needs a `Pool`.
    """
    plan, device = pool.plan(extensions), model.device
    layout = _WatchedLayout(plan, watcher, device) if watcher else _Layout(plan)
    ends = np.cumsum([*map(len, plan.positions)]) - 1
    last = upload(on_host := torch.as_tensor(ends if wanted is None else wanted), device)
    output = model(
        input_ids=upload([[token for e in extensions for token in e.tokens]], device),
        position_ids=upload(layout.positions[None], device),
        use_cache=False,
        output_hidden_states=True,
        # From the host it indexes whichever GPU holds the last layer, but waits for that GPU.
        logits_to_keep=on_host if hasattr(model, "_hf_hook") else last,
        tree_layout=layout,
    )
    if layout.layers_run != len(output.hidden_states) - 1:
        raise _unsupported(type(model).__name__)
    states = [state[0] for state in output.hidden_states]
    return Pass(plan.paths, output.logits[0], states, last, [new.start for new in plan.positions])
