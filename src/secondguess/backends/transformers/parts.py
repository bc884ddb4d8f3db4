"""Attend to each part of a plan with one call of a kernel, and merge the results exactly.

The queries are copied to the blocks that they read, since a query is small and a block is not.
Indices and masks are made once for a pass, which leaves each layer few operations.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from secondguess.backends.transformers.fused import Kernel, additive
from secondguess.backends.transformers.pool import Part, grouped
from secondguess.backends.transformers.transfer import upload
from secondguess.records import Ints


class _PartOnDevice:
    def __init__(
        self, part: Part, positions: Ints, query: Tensor, key_heads: int, window: int | None
    ) -> None:
        self._part, self._device, heads = part, query.device, query.shape[1]
        self._keys = int(part.counts.max())
        # The heads that share a key head go in as further queries, so that its keys are read once.
        # That would break the diagonal of a causal block, whose keys are repeated instead.
        self._group = 1 if part.is_causal else heads // key_heads
        self._slots = None if isinstance(part.slots, range) else self._upload(part.slots.ravel())
        self._mask = self._mask_of(positions, window, query.dtype)

        head = torch.arange(heads, device=self._device)
        readers = self._upload(part.readers.clip(0))[:, None, :, None]
        self.queries = (readers * heads + head.view(-1, 1, self._group)).flatten()
        places = np.flatnonzero(part.readers >= 0)
        own = grouped(part.readers.ravel()[places], places, len(positions))  # (tokens, blocks)
        self.padding = own < 0
        own_places = self._upload(np.where(self.padding, own[:, :1], own))[:, None]
        # These index the kernel's outputs, which lie as (N, R, group, key heads, width), for each
        # head of each token.
        self.outputs = (own_places * heads + head.view(self._group, -1).T.reshape(-1, 1)).flatten(
            0, 1
        )
        self._offsets = torch.arange(len(self.outputs), device=self._device) * own.shape[1]

    def _upload(self, values: Ints) -> Tensor:
        return upload(values, self._device)

    def _mask_of(self, positions: Ints, window: int | None, dtype: torch.dtype) -> Tensor | None:
        part = self._part
        offsets = np.where(part.readers < 0, 0, positions[part.readers] - part.starts[:, None])
        if window is not None and offsets.max() < window:
            window = None
        if window is None and (part.is_causal or part.counts.min() == self._keys):
            return None
        keys = torch.arange(self._keys, device=self._device)
        hidden = keys >= self._upload(part.counts)[:, None, None, None]
        if window is not None:
            own = self._upload(offsets.repeat(self._group, 1))[:, None, :, None]
            hidden = hidden | (keys > own) | (keys <= own - window)
        return additive(hidden, dtype)

    def _blocks(self, layer: int) -> Tensor:
        """Return the keys and the values, as (2, N, key heads, S, width)."""
        slots, stored = self._part.slots, self._part.pool.layers[layer]
        if isinstance(slots, range):
            first, step = slots.start, slots.step
        elif self._slots is not None:
            stored, first, step = stored.index_select(2, self._slots), 0, slots.shape[1]
        _, key_heads, count, width = stored.shape
        shape = 2, len(slots), key_heads, self._keys, width
        strides = key_heads * count * width, step * width, count * width, width, 1
        return stored.as_strided(shape, strides, first * width)

    def attend(
        self, layer: int, queries: Tensor, kernel: Kernel, scale: float
    ) -> tuple[Tensor, Tensor]:
        """Return the rows that `outputs` indexes, and their log-sum-exps."""
        blocks, readers = self._blocks(layer), self._part.readers
        queries = queries.view(len(readers), -1, readers.shape[1] * self._group, queries.shape[1])
        if (repeats := queries.shape[1] // blocks.shape[2]) > 1:
            blocks = blocks.repeat_interleave(repeats, 2)
        keys, values = blocks.to(queries.dtype).unbind()
        is_causal = self._part.is_causal and self._mask is None
        output, total = kernel(queries, keys, values, self._mask, is_causal, scale)
        return output.transpose(1, 2).flatten(0, 2), total.transpose(1, 2).flatten()

    def weighted_sums(self, rows: Tensor, shares: Tensor) -> Tensor:
        """`embedding_bag` gathers, weights and sums in one kernel."""
        return nn.functional.embedding_bag(
            self.outputs.view(-1), rows, self._offsets, mode="sum", per_sample_weights=shares
        )


class AttentionInParts:
    """This serves all the layers of a pass that have one device, shape and window."""

    def __init__(
        self,
        parts: Sequence[Part],
        positions: Ints,
        query: Tensor,
        key_heads: int,
        window: int | None,
    ) -> None:
        self._parts = [_PartOnDevice(part, positions, query, key_heads, window) for part in parts]
        self._queries = torch.cat([part.queries for part in self._parts])
        self._rows = [len(part.queries) for part in self._parts]
        self._blocks = [part.outputs.shape[1] for part in self._parts]
        firsts = np.cumsum([0, *self._rows[:-1]]).tolist()
        totals = [part.outputs + first for part, first in zip(self._parts, firsts, strict=True)]
        self._totals = torch.cat(totals, 1).flatten()
        self._padding = upload(np.hstack([p.padding for p in self._parts])[:, None], query.device)

    def __call__(self, layer: int, query: Tensor, kernel: Kernel, scale: float) -> Tensor:
        """Attend with `query` (1, heads, tokens, width), and return (1, tokens, heads, width)."""
        _, heads, tokens, width = query.shape
        queries = query.transpose(1, 2).reshape(-1, width).index_select(0, self._queries)
        asked = zip(self._parts, queries.split_with_sizes(self._rows), strict=True)
        outputs, totals = zip(
            *(p.attend(layer, own, kernel, scale) for p, own in asked), strict=True
        )
        # A block's share of a token's attention is the softmax of the blocks' log-sum-exps.
        total = torch.cat(totals).index_select(0, self._totals).view(tokens, heads, -1)
        shares = total.masked_fill_(self._padding, -torch.inf).softmax(2).to(outputs[0].dtype)
        found = zip(self._parts, outputs, shares.split_with_sizes(self._blocks, 2), strict=True)
        merged, *others = (
            p.weighted_sums(rows, own.contiguous().view(-1)) for p, rows, own in found
        )
        for other in others:
            merged += other
        return merged.to(query.dtype).view(1, tokens, heads, width)
