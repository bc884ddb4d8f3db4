"""Lay out the keys and values of growing trees, so that a step reads them where they lie.

A question's prompt has a lane, which all its rows read together. A row's answer has pages of its
own, and a fork copies them: a tree forks only a few times, and is read in every step. Lanes and
pages are kept without gaps, so each kind is one stack of blocks, and what has ended takes no room.

A path is its lane, the numbers of its prompt's and its answer's tokens, and then its pages.
"""

from collections.abc import Sequence

import numpy as np

from secondguess.backends.transformers.pool import (
    Extension,
    Part,
    Plan,
    Pool,
    grouped,
    plan_sequences,
)
from secondguess.records import Ints


def page_size(answer_tokens: int) -> int:
    """A row's last page is half empty, but each page costs a kernel as much as dozens of keys."""
    return min(answer_tokens, 32 if answer_tokens <= 128 else 64)


class _Blocks(Pool):
    """This pool gives out its slots in blocks of one size."""

    def __init__(self, size: int, expected: int = 0) -> None:
        super().__init__(size * expected)
        self.size = size

    def add(self) -> int:
        self.used += self.size
        return self.used // self.size - 1

    def _slots_of(self, blocks: Ints) -> Ints:
        return blocks[:, None] * self.size + np.arange(self.size)

    def keep(self, wanted: Sequence[int]) -> list[int]:
        """Keep only these blocks, with a copy for each repeat, and return their new numbers."""
        count = len(wanted)
        staying = {block for block in wanted if block < count}
        free, places = iter(sorted({*range(count)} - staying)), []
        for block in wanted:
            places.append(block if block in staying else next(free))
            staying.discard(block)
        old, new = np.array([wanted, places], dtype=np.int64)
        sources, targets = (self._slots_of(blocks[old != new]).ravel() for blocks in (old, new))
        self.rearrange(sources, targets, count * self.size)
        return places

    def part(self, reads: Sequence[tuple[int, int, int, int]]) -> Part:
        """Each read is a token, a block, the position of the block's first key, and its keys."""
        tokens, blocks, starts, counts = np.array(reads).T
        distinct, index = np.unique(blocks, return_inverse=True)
        first, end = int(distinct[0]), int(distinct[-1]) + 1
        slots: Ints | range
        if end - first <= 2 * len(distinct):
            slots, index = range(first * self.size, end * self.size, self.size), blocks - first
        else:  # The pass has only a few of the rows, so it is quicker to copy their blocks out.
            slots = self._slots_of(distinct)[:, : counts.max()]
        by_block = np.zeros((2, len(slots)), dtype=np.int64)
        by_block[:, index] = starts, counts
        return Part(self, slots, grouped(index, tokens, len(slots)), by_block[0], by_block[1])


class Branches:
    """The branches hold all that follows `common`'s prefix, for up to `trees` prompts at once."""

    def __init__(self, common: Pool, prompt_tokens: int, answer_tokens: int, trees: int) -> None:
        self._common, self._lanes = common, _Blocks(prompt_tokens, trees)
        self._pages = _Blocks(page_size(answer_tokens))

    @property
    def used(self) -> int:
        return self._common.prefix + self._lanes.used + self._pages.used

    def plan(self, extensions: Sequence[Extension]) -> Plan:
        """Plan a pass over parts of prompts, or over one more token of each row's answer."""
        return (self._of_prompts if extensions[0].is_prompt else self._of_answers)(extensions)

    def _of_prompts(self, extensions: Sequence[Extension]) -> Plan:
        paths, slots, new = [], [], [len(extension.tokens) for extension in extensions]
        for extension, count in zip(extensions, new, strict=True):
            lane, known = extension.path[:2] or (self._lanes.add(), 0)
            paths.append([lane, known + count, 0])
            slots.append(range(lane * self._lanes.size, lane * self._lanes.size + known + count))
        return plan_sequences(self._common, self._lanes, paths, slots, new)

    def _of_answers(self, extensions: Sequence[Extension]) -> Plan:
        prefix, size = self._common.prefix, self._pages.size
        paths, positions, slots, lanes, pages = [], [], [], [], []
        for token, extension in enumerate(extensions):
            lane, prompt, known, *own = extension.path
            if known % size == 0:
                own.append(self._pages.add())
            start = prefix + prompt
            paths.append([lane, prompt, known + 1, *own])
            positions.append(range(start + known, start + known + 1))
            slots.append(own[-1] * size + known % size)
            lanes.append((token, lane, prefix, prompt))
            for before, page in zip(range(0, known + 1, size), own, strict=True):
                pages.append((token, page, start + before, min(size, known + 1 - before)))
        parts = [self._lanes.part(lanes), self._pages.part(pages)]
        parts += self._common.prefix_parts(len(extensions))
        return Plan(paths, positions, self._pages, np.array(slots), parts)

    def keep(self, paths: Sequence[list[int]]) -> list[list[int]]:
        """Free all but these paths, give each its own pages, and return them as they then are."""
        wanted = [*dict.fromkeys(path[0] for path in paths)]
        lanes = dict(zip(wanted, self._lanes.keep(wanted), strict=True))
        pages = iter(self._pages.keep([page for path in paths for page in path[3:]]))
        return [[lanes[path[0]], *path[1:3], *(next(pages) for _ in path[3:])] for path in paths]
