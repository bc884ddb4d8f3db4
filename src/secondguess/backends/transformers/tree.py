"""Decode a tree of distinct prefixes instead of one sequence per answer.

A row carries the members that are on it: 0 is the greedy answer and 1..N are the samples. Each
member picks its own next token from the row's distribution. Members that picked the same token
stay together and the others fork, so the samples are distributed exactly as independent ones.
A member whose answer is given picks that answer's tokens, which is teacher forcing.
"""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor

from secondguess.backends.transformers import adaptive
from secondguess.backends.transformers.attention import extend
from secondguess.backends.transformers.branches import page_size
from secondguess.backends.transformers.choice import verdict_on
from secondguess.backends.transformers.endings import Endings
from secondguess.backends.transformers.logits import Decoding, picking_bytes
from secondguess.backends.transformers.picking import fetch_picks, pick_on_device
from secondguess.backends.transformers.plain import LoadInputs, decoder_input, text_config
from secondguess.backends.transformers.pool import Extension
from secondguess.backends.transformers.readers import PooledReader, Prompts, Reader
from secondguess.backends.transformers.rows import (
    GREEDY,
    Given,
    Leaf,
    OpenTree,
    Pick,
    Row,
    Tree,
    finish,
    fork,
)
from secondguess.backends.transformers.transfer import upload, where_float64_works
from secondguess.errors import UserError
from secondguess.models.hardware import halved, refuse_single_input, release_memory

__all__ = ["Given", "Leaf", "Tree", "TreeSampler"]

_PICKING_BYTES = 2**30  # on a GPU, for the temporaries of one block of rows
_READ_WHOLE = 16  # tokens; shorter given answers are quicker side by side
_SHORT = 128  # tokens after the common prefix; such prompts share a batch whatever their lengths


@dataclass
class _Batch:
    trees: list[OpenTree] = field(default_factory=list)
    started: int = 0  # the number of trees that have been given their first row
    rows: list[Row] = field(default_factory=list)
    waiting: list[Row] = field(default_factory=list)  # until adaptive sampling knows their fate

    @property
    def growing(self) -> set[int]:
        return {row.tree.index for row in (*self.rows, *self.waiting)}


def _similarly_long(order: list[int], prompts: Prompts, prefix: int) -> Iterator[list[int]]:
    """Cut prompts of falling length into runs, since each takes the room of its run's first."""
    while order:
        first = len(prompts[order[0]]) - prefix
        run = [i for i in order if first <= max(_SHORT, 2 * (len(prompts[i]) - prefix))]
        yield run
        order = order[len(run) :]


def _checked(tree: Tree, name: str) -> Tree:
    if any(np.isnan([*leaf.logprobs, leaf.stop_logprob or 0]).any() for leaf in tree.leaves):
        raise UserError(
            f"The model's logits for question '{name}' are NaN. If it overflowed in float16, set "
            "`dtype: bfloat16` or `float32`. Otherwise check its weights."
        )
    return tree


class TreeSampler:
    """The sampler grows a tree per prompt. `batch_size` counts prompts, or follows memory.

    `endings` may be just the stop tokens.
    """

    def __init__(
        self,
        model: Any,
        decoding: Decoding,
        endings: Endings | Collection[int],
        batch_size: int | None = None,
        progress: Callable[[float], object] = lambda prompts: None,
    ) -> None:
        self.model = model
        self.decoding = decoding
        self.endings = endings if isinstance(endings, Endings) else Endings(frozenset(endings))
        self.batch_size = batch_size
        self.progress = progress  # reading a prompt counts half, and ending its answers half
        self.pooled_up_to = math.inf  # tokens; lower it to take the general path for any model
        self.on_gpu = model.device.type == "cuda"
        # One pass: enough tokens for the matrix products to run at full speed, and a bound on the
        # keys gathered for it. A processor is fastest while its activations stay in cache.
        self.pass_tokens, self.pass_slots = (4096, 2**18) if self.on_gpu else (384, 2**14)

    def grow(
        self,
        prompts: Prompts,
        ids: Sequence[str],
        given: Mapping[int, Given] | None = None,
        images: Mapping[int, LoadInputs] | None = None,
        names: Sequence[str] | None = None,
    ) -> Iterator[Tree]:
        """Yield a tree per prompt, in any order.

        `ids` key the random numbers. They also name a prompt in an error, unless `names` does.
        """
        answers, images, names = given or {}, images or {}, names or ids

        def answer_tokens(index: int) -> int:
            own = answers.get(index, Given([]))
            return max(self.decoding.steps, *map(len, [own.answer, *(own.samples or [])]))

        def grown(reader: Reader, indices: list[int]) -> Iterator[Tree]:
            size = self.batch_size or self._fitting_batch(reader, [prompts[i] for i in indices])
            lengths = len(prompts[indices[0]]), max(map(answer_tokens, indices))
            queue, batch, load = deque(indices), _Batch(), images.get(indices[0], dict)
            reader.start(*lengths, min(size, len(queue)))
            while queue or batch.trees:
                while queue and len(batch.trees) < size:
                    i = queue.popleft()
                    batch.trees.append(self._new_tree(i, prompts[i], ids[i], answers.get(i)))
                # Refilling a quarter at a time keeps the passes over new prompts large.
                refill_at = size * 3 // 4 if queue and not reader.in_lockstep else 0
                try:
                    done = self._advance(reader, batch, refill_at, load)
                except RuntimeError as error:
                    size = halved(len(batch.trees), error)
                else:
                    yield from (_checked(tree, names[tree.index]) for tree in done)
                    continue
                # Outside the handler, whose traceback would keep the failed batch's tensors alive.
                queue.extendleft(tree.index for tree in batch.trees[::-1])
                batch = _Batch()
                reader.start(*lengths, size)
                release_memory()
            reader.start(*lengths, size)  # The next run's batch can have this one's memory.

        # An image is read by itself, so that nothing of it is shared.
        for index, load in images.items():
            verdict = verdict_on(self.model, prompts[index], load)
            yield from grown(verdict.general(self.model), [index])
        order = sorted({*range(len(prompts))} - images.keys(), key=lambda i: (-len(prompts[i]), i))
        if not order:
            return
        verdict = verdict_on(self.model)
        limit = min(verdict.pooled_up_to, self.pooled_up_to)
        fits = {index: len(prompts[index]) + answer_tokens(index) <= limit for index in order}
        if pooled := [index for index in order if fits[index]]:
            limits = self.pass_tokens, self.pass_slots
            try:
                reader = PooledReader(self.model, [prompts[i] for i in pooled], *limits)
            except RuntimeError as error:  # It reads the common prefix, which no batch can shrink.
                refuse_single_input(error)
            for run in _similarly_long(pooled, prompts, reader.pool.prefix):
                yield from grown(reader, run)
        others = (index for index in order if not fits[index])
        for _, equally_long in groupby(others, lambda index: len(prompts[index])):
            yield from grown(verdict.general(self.model), [*equally_long])

    def _new_tree(
        self, index: int, prompt: Sequence[int], id_: str, given: Given | None
    ) -> OpenTree:
        forced = [given.answer, *(given.samples or [])] if given else []
        drawn = self.decoding.samples if given is None or given.samples is None else len(forced) - 1
        most = self.decoding.adaptive if len(forced) <= 1 else None
        read, uniforms = decoder_input(self.model, prompt, {})[0], self.decoding.uniforms(id_)
        penalised = np.array([*set(read), read[-1]])  # The last is sure to have a logit.
        return OpenTree(index, prompt, penalised, uniforms, drawn + 1, forced, most)

    def _fitting_batch(self, reader: Reader, prompts: Prompts) -> int:
        config, length = text_config(self.model), max(map(len, prompts))
        members, itemsize = self.decoding.samples + 1, self.model.dtype.itemsize
        budget = 2.0**31
        if self.on_gpu:
            logits = self.pass_tokens * config.vocab_size * itemsize
            free = torch.cuda.mem_get_info(device := self.model.device)[0]
            free += torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
            budget = (free - logits - _PICKING_BYTES) / 2
        if isinstance(reader, PooledReader):
            slot = verdict_on(self.model).slot_bytes
            # Members share rows and most stop early, so this share of the worst case is ample.
            nodes = members * max(self.decoding.steps / 4, page_size(self.decoding.steps) / 2)
            fitting = budget // (slot * (length - reader.pool.prefix + nodes))
        else:  # Each row has a copy of its prompt's cache, and the prompts are read in one pass.
            slot = (
                2 * getattr(config, "num_hidden_layers", 32) * getattr(config, "hidden_size", 4096)
            )
            row = slot * itemsize * (length + self.decoding.steps)
            fitting = min(budget // (row * members / 2), 4 * self.pass_tokens // length)
        largest = int(np.clip(fitting, 1, 256))
        return -(-len(prompts) // -(-len(prompts) // largest))  # batches of even size

    def _advance(self, reader: Reader, batch: _Batch, until: int, load: LoadInputs) -> list[Tree]:
        """Take steps until no more than `until` trees still grow, and hand over the others."""
        with reader.reading():
            batch.rows += self._first_rows(reader, batch.trees[batch.started :], load)
            while len(growing := batch.growing) > until:
                self._step(reader, batch)
            done = [*finish([t for t in batch.trees if t.index not in growing], reader.name)]
        batch.trees = [tree for tree in batch.trees if tree.index in growing]
        batch.started = len(batch.trees)
        return done

    def _first_rows(self, reader: Reader, trees: list[OpenTree], load: LoadInputs) -> list[Row]:
        stepwise = []
        for tree in trees:
            is_one_given = tree.members == len(tree.given) == 1
            if (
                isinstance(reader, PooledReader)
                and is_one_given
                and len(tree.given[0]) >= _READ_WHOLE
            ):
                self._read_whole(reader, tree)
            else:
                stepwise.append(tree)
        starts = reader.begin([tree.prompt for tree in stepwise], load())
        return [
            Row(tree, [*range(tree.members)], start, phase=self.endings.first_phase)
            for tree, start in zip(stepwise, starts, strict=True)
        ]

    def _step(self, reader: Reader, batch: _Batch) -> None:
        rows, waiting = batch.rows, batch.waiting
        parts = [rows[part] for part in reader.passes([row.extension for row in rows])]
        rows = [child for part in parts for child in self._children(reader, part)]
        if self.decoding.adaptive:
            rows, waiting = self._triage([*rows, *waiting])
            if reader.in_lockstep:  # No row can wait, and `finish` drops what is not wanted.
                rows, waiting = [*rows, *waiting], []
        paths = reader.keep([row.extension.path for row in (*rows, *waiting)])
        for row, path in zip((*rows, *waiting), paths, strict=True):
            row.extension = Extension(path, row.extension.tokens)
        batch.rows, batch.waiting = rows, waiting

    def _triage(self, rows: list[Row]) -> tuple[list[Row], list[Row]]:
        """Return the rows to decode now, and those that may yet be wanted."""
        fates: dict[adaptive.Fate, list[Row]] = {"decode": [], "wait": [], "drop": []}
        for _, group in groupby(sorted(rows, key=lambda r: r.tree.index), lambda r: r.tree.index):
            tree = (own := [*group])[0].tree
            ended = [leaf.members[0] for leaf, _ in tree.leaves]
            limit = tree.max_answers or tree.members
            found = adaptive.fates([row.members for row in own], ended, limit)
            for row, fate in zip(own, found, strict=True):
                fates[fate].append(row)
        self.progress(sum(len(row.members) / row.tree.members / 2 for row in fates["drop"]))
        return fates["decode"], fates["wait"]

    def _read_whole(self, reader: PooledReader, tree: OpenTree) -> None:
        """Read a given answer that has no samples in a few long passes, not step by step."""
        [answer], pool = tree.given, reader.pool
        start = reader.all_but_last_pass(tree.prompt, pool)
        path, rest, early = start.path, [*start.tokens, *answer], len(start.tokens) - 1
        picks: list[Pick] = []
        states: list[Tensor] = []
        while rest:
            part, rest = rest[: self.pass_tokens], rest[self.pass_tokens :]
            done = extend(self.model, pool, [Extension(path, part)], None, range(early, len(part)))
            [path], early = done.paths, 0
            steps = range(len(picks), len(picks) + len(done.logits))
            picks += self._picks(
                [Row(tree, [GREEDY], start, answer[:t]) for t in steps], done.logits
            )
            states = [*states, *where_float64_works(done.last_states)][-2:]
        *own, (tokens, logprobs, *_) = picks
        ending = (tokens[GREEDY], logprobs[GREEDY]) if self.endings.stop_tokens else (None, None)
        chosen, largest = [p.logprobs[GREEDY] for p in own], [p.largest_processed for p in own]
        stop, distributions = ending[0], [p.distribution for p in own]
        leaf = Leaf([GREEDY], answer, chosen, largest, stop, ending[1], distributions)
        tree.leaves.append((leaf, torch.stack(states[::-1])))
        pool.rewind()
        self.progress(1)

    def _children(self, reader: Reader, rows: list[Row]) -> Iterator[Row]:
        """Read each row's pending tokens, let its members pick, and yield the rows that go on."""
        read = reader.read([row.extension for row in rows])
        if not rows[0].tokens:
            self.progress(len(rows) / 2)
        picks, states = self._picks(rows, read.logits), where_float64_works(read.states).unbind()
        for row, pick, path, state in zip(rows, picks, read.paths, states, strict=True):
            children = [*fork(self.endings, self.decoding.max_new_tokens, row, pick, path, state)]
            if ended := len(row.members) - sum(len(child.members) for child in children):
                self.progress(ended / row.tree.members / 2)
            yield from children

    def _picks(self, rows: list[Row], logits: Tensor) -> list[Pick]:
        """Return the rows' picks, and give the greedy answers their steps."""
        picks = self._in_blocks(rows, logits, self.decoding.candidates)
        if tied := [index for index, pick in enumerate(picks) if pick.lacks_ties]:
            own = logits[upload(tied, logits.device)]
            for index, pick in zip(
                tied, self._in_blocks([rows[i] for i in tied], own), strict=True
            ):
                picks[index] = pick
        for row, pick in zip(rows, picks, strict=True):
            if pick.step:
                row.tree.greedy_steps.append(pick.step)
                row.tree.vocabulary = logits.shape[1]
        return picks

    def _in_blocks(
        self, rows: list[Row], logits: Tensor, candidates: int | None = None
    ) -> list[Pick]:
        """Bound the temporaries of picking. A processor is fastest while they stay in its cache."""
        size = 16
        if self.on_gpu:
            size = max(1, _PICKING_BYTES // picking_bytes(logits.shape[1], candidates))
        blocks = [slice(start, start + size) for start in range(0, len(rows), size)]
        return [*fetch_picks(rows, [self._pick(rows[b], logits[b], candidates) for b in blocks])]

    def _pick(self, rows: list[Row], logits: Tensor, candidates: int | None) -> list[Tensor]:
        return pick_on_device(rows, logits, self.decoding, self.endings.stop_tokens, candidates)
