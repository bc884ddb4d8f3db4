"""Keep keys and values in numbered slots, and say which of them each new token attends to.

What a token attends to comes in parts, such as the prompts' common prefix. A part is a stack of
blocks of keys, and a block is read once for all the tokens that attend to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from secondguess.backends.transformers.transfer import upload
from secondguess.records import Ints


@dataclass(frozen=True)
class Extension:
    """An extension adds new tokens to the end of a path."""

    path: list[int]  # by which its reader finds the earlier tokens, without the common prefix
    tokens: Sequence[int]
    is_prompt: bool = False


@dataclass(frozen=True)
class Part:
    """A part has N blocks of up to S keys. Every new token of a pass reads at least one."""

    pool: "Pool"
    slots: Ints | range  # (N, S), which are copied out; or each block's first, to read it in place
    readers: Ints  # (N, R): indices among the pass's tokens, filled up with -1
    starts: Ints  # (N,): the position of each block's first key
    counts: Ints  # (N,): its number of keys
    is_causal: bool = False  # If so, a block holds its readers' own keys, in their order.


@dataclass(frozen=True)
class Plan:
    """A plan says where a pass writes its keys and values, and which it reads."""

    paths: list[list[int]]  # with the new tokens
    positions: list[range]  # of each extension's tokens
    pool: "Pool"
    slots: Ints  # of the new tokens
    parts: list[Part]


def padded(rows: Sequence[Sequence[int] | Ints]) -> Ints:
    """Return a rectangle in which each row is filled up with its own last value."""
    table = np.empty((len(rows), max(map(len, rows))), dtype=np.int64)
    for line, row in zip(table, rows, strict=True):
        line[: len(row)] = row
        line[len(row) :] = row[-1]
    return table


def grouped(keys: Ints, values: Ints, count: int) -> Ints:
    """Return a rectangle whose row k holds the values with the key k, filled up with -1.

    >>> grouped(np.array([2, 0, 2]), np.array([7, 8, 9]), 3).tolist()
    [[8, -1], [-1, -1], [7, 9]]
    """
    sizes = np.bincount(keys, minlength=count)
    table = np.full((count, sizes.max()), -1)
    table[np.arange(table.shape[1]) < sizes[:, None]] = values[np.argsort(keys, kind="stable")]
    return table


class Pool:
    """The pool holds every layer's keys and values. A path is the list of its tokens' slots."""

    def __init__(self, capacity: int = 0) -> None:
        self.prefix = 0
        self.used = 0
        self.windows: dict[int, int | None] = {}  # by layer, as the model gave them
        self.layers: dict[int, Tensor] = {}  # (2, key heads, capacity, head width)
        self._capacity = capacity

    def rewind(self) -> None:
        """Forget all but the prefix, and the size of a batch for which memory may have run out."""
        self.used, self._capacity = self.prefix, 0

    def _with_room(self, layer: int, like: Tensor) -> Tensor:
        stored = self.layers.get(layer)
        if stored is None or stored.shape[2] < self.used:
            if self._capacity < self.used:
                self._capacity = self.used * 3 // 2
            # Masked slots are still multiplied by their weight of zero, so none may hold a NaN.
            grown = like.new_zeros(2, like.shape[-3], self._capacity, like.shape[-1])
            if stored is not None:
                grown[:, :, : stored.shape[2]] = stored
            self.layers[layer] = grown
        return self.layers[layer]

    def write(self, layer: int, slots: Tensor, key: Tensor, value: Tensor) -> None:
        """Store `key` and `value`, each (key heads, tokens, head width)."""
        for stored, new in zip(self._with_room(layer, key), (key, value), strict=True):
            stored.index_copy_(1, slots, new.to(stored.dtype))

    def rearrange(self, sources: Ints, targets: Ints, used: int) -> None:
        """Copy some slots to others, and then forget all but the first `used`."""
        before, self.used = self.used, used
        devices = {stored.device for stored in self.layers.values() if len(sources)}
        moves = {device: upload(np.stack([sources, targets]), device) for device in devices}
        for layer, stored in self.layers.items():
            stored = self._with_room(layer, stored)
            if moves:
                source, target = moves[stored.device]
                stored.index_copy_(2, target, stored.index_select(2, source))
            if used < before:  # or one question's overflow would spoil a later one's answers
                stored[:, :, used:before].zero_()

    @property
    def slot_bytes(self) -> int:
        return sum(stored[:, :, 0].nbytes for stored in self.layers.values())

    def prefix_parts(self, tokens: int) -> list[Part]:
        """Return the common prefix as one block that all tokens read, unless it is empty."""
        if not self.prefix:
            return []
        readers, counts = np.arange(tokens)[None], np.array([self.prefix])
        return [Part(self, range(0, self.prefix, self.prefix), readers, 0 * counts, counts)]

    def plan(self, extensions: Sequence[Extension]) -> Plan:
        """Give the new tokens the next free slots."""
        paths = []
        for extension in extensions:
            paths.append([*extension.path, *range(self.used, self.used + len(extension.tokens))])
            self.used += len(extension.tokens)
        return plan_sequences(self, self, paths, paths, [len(e.tokens) for e in extensions])


def plan_sequences(
    common: Pool,
    pool: Pool,
    paths: list[list[int]],
    slots: Sequence[Sequence[int]],
    new: Sequence[int],
) -> Plan:
    """Plan a pass over the last `new` tokens of sequences that share only `common`'s prefix.

    Copying their keys out of their `slots` costs little, since many tokens then read each.
    """
    counts = np.array(new)
    known = np.array([*map(len, slots)]) - counts
    readers = grouped(np.repeat(np.arange(len(new)), new), np.arange(sum(new)), len(new))
    written = [own[-count:] for own, count in zip(slots, new, strict=True)]
    starts = common.prefix + known
    parts = common.prefix_parts(sum(new))
    if known.any():
        earlier = padded([own[: max(n, 1)] for own, n in zip(slots, known, strict=True)])
        parts.append(Part(pool, earlier, readers, starts - known, known))
    parts.append(Part(pool, padded(written), readers, starts, counts, is_causal=True))
    positions = [*map(range, starts.tolist(), (starts + counts).tolist())]
    return Plan(paths, positions, pool, np.concatenate(written), parts)
