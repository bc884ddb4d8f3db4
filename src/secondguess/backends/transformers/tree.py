"""Decode a tree of distinct prefixes instead of one sequence per answer.

A row carries the members that are on it: 0 is the greedy answer and 1..N are the samples. Each
member picks its own next token from the row's distribution. Members that picked the same token
stay together and the others fork, so the samples are distributed exactly as independent ones.
A member whose answer is given picks that answer's tokens, which is teacher forcing.
"""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor

from secondguess.backends.transformers import adaptive
from secondguess.backends.transformers.attention import (
    Extension,
    Pool,
    extend,
    padded,
    tree_attention,
)
from secondguess.backends.transformers.logits import (
    Decoding,
    Step,
    draw,
    picking_bytes,
    reduce_greedy,
    sampling_distribution,
)
from secondguess.models.hardware import in_batches
from secondguess.records import Floats, Gram

GREEDY = 0
_END = -1  # the pick of a member whose answer is cut off
_CLOSED = -2  # that of one whose last token was a closing token
_PICKING_BYTES = 2**30  # on a GPU, for the temporaries of one block of rows
_READ_WHOLE = 16  # tokens; shorter given answers are quicker side by side


@dataclass(frozen=True)
class Given:
    """These answers to a prompt exist already. Without `samples`, the samples are drawn."""

    answer: list[int]
    samples: list[list[int]] | None = None


@dataclass(frozen=True)
class Leaf:
    """A leaf is one distinct answer."""

    members: list[int]
    tokens: list[int]
    logprobs: list[float]
    largest_processed: list[float]
    stop_token: int | None
    stop_logprob: float | None


@dataclass(frozen=True)
class Tree:
    index: int  # of its prompt
    leaves: list[Leaf]  # by first member
    greedy_steps: list[Step]
    last_states: Gram
    predicting_states: Gram
    spared: int  # the last samples, which adaptive sampling did not draw


@dataclass
class _OpenTree:
    index: int
    prompt: Sequence[int]
    uniforms: Floats
    members: int
    given: list[list[int]]  # the first members' tokens
    max_answers: int | None  # beside the greedy one
    leaves: list[tuple[Leaf, Tensor]] = field(default_factory=list)  # with (2, L + 1, d) states
    greedy_steps: list[Step] = field(default_factory=list)

    def finish(self) -> Tree:
        self.leaves.sort(key=lambda entry: entry[0].members[0])
        kept = self.members
        if self.max_answers:
            del self.leaves[self.max_answers + 1 :]
            kept = min({*range(kept + 1)} - {m for leaf, _ in self.leaves for m in leaf.members})
        states = torch.stack([entry[1] for entry in self.leaves], 2).double()  # (2, L + 1, M, d)
        products, means = (states @ states.mT).cpu().numpy(), states.mean(-1).cpu().numpy()
        last, predicting = (Gram(products[i], means[i], states.shape[-1]) for i in (0, 1))
        leaves = [replace(x, members=[m for m in x.members if m < kept]) for x, _ in self.leaves]
        return Tree(self.index, leaves, self.greedy_steps, last, predicting, self.members - kept)


@dataclass(frozen=True)
class _Row:
    tree: _OpenTree
    members: list[int]
    extension: Extension  # what the model has yet to read
    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    largest_processed: list[float] = field(default_factory=list)
    previous_state: Tensor | None = None


def _ending(row: _Row, pick: int, logprob: float) -> tuple[int | None, float | None]:
    """Return a leaf's stop token and its log-probability. After a closing token the end is sure."""
    if pick == _END:
        return None, None
    return (row.tokens[-1], 0.0) if pick == _CLOSED else (pick, logprob)


class TreeSampler:
    """The sampler grows a tree per prompt. `batch_size` counts prompts, or follows memory.

    A stop token follows an answer. A closing token is an answer's last, and holds its end too.
    """

    def __init__(
        self,
        model: Any,
        decoding: Decoding,
        stop_tokens: Collection[int],
        batch_size: int | None = None,
        progress: Callable[[float], object] = lambda prompts: None,
        closing_tokens: Collection[int] = (),
    ) -> None:
        self.model = model
        self.decoding = decoding
        self.stop_tokens = frozenset(stop_tokens)
        self.closing_tokens = frozenset(closing_tokens)
        self.batch_size = batch_size
        self.progress = progress  # reading a prompt counts half, and ending its answers half
        self.on_gpu = model.device.type == "cuda"
        # One pass: enough tokens for the matrix products to run at full speed, and a bound on the
        # keys gathered for it. A processor is fastest while its activations stay in cache.
        self.pass_tokens, self.pass_slots = (4096, 2**18) if self.on_gpu else (384, 2**14)

    def grow(
        self,
        prompts: Sequence[Sequence[int]],
        ids: Sequence[str],
        given: Mapping[int, Given] | None = None,
    ) -> Iterator[Tree]:
        """Yield a tree per prompt, longest prompt first. `ids` key the random numbers."""
        if not prompts:
            return
        pool = Pool()
        common = os.path.commonprefix([list(prompt[:-1]) for prompt in prompts])
        with torch.inference_mode(), tree_attention(self.model):
            for start in range(0, len(common), self.pass_tokens):
                extend(self.model, pool, [Extension([], common[start : start + self.pass_tokens])])
                pool.prefix = pool.used

        def run(batch: Sequence[int]) -> list[Tree]:
            trees = [self._new_tree(i, prompts[i], ids[i], (given or {}).get(i)) for i in batch]
            with torch.inference_mode(), tree_attention(self.model):
                pool.rewind()
                self._grow_batch(pool, trees)
                return [tree.finish() for tree in trees]

        order = sorted(range(len(prompts)), key=lambda i: -len(prompts[i]))
        size = self.batch_size or self._fitting_batch([len(p) - pool.prefix for p in prompts])
        yield from in_batches(order, size, run)

    def _new_tree(
        self, index: int, prompt: Sequence[int], id_: str, given: Given | None
    ) -> _OpenTree:
        forced = [given.answer, *(given.samples or [])] if given else []
        drawn = self.decoding.samples if given is None or given.samples is None else len(forced) - 1
        most = self.decoding.adaptive if len(forced) <= 1 else None
        return _OpenTree(index, prompt, self.decoding.uniforms(id_), drawn + 1, forced, most)

    def _fitting_batch(self, lengths: list[int]) -> int:
        config = self.model.config.get_text_config()
        heads = config.num_attention_heads
        head_width = getattr(config, "head_dim", None) or config.hidden_size // heads
        key_width = head_width * (getattr(config, "num_key_value_heads", None) or heads)
        slot = 2 * config.num_hidden_layers * key_width * self.model.dtype.itemsize
        # Members share tokens and most stop early: a quarter of the worst case is ample.
        nodes = (self.decoding.samples + 1) * self.decoding.max_new_tokens / 4
        budget = 2.0**31
        if self.on_gpu:
            logits = self.pass_tokens * config.vocab_size * self.model.dtype.itemsize
            free = torch.cuda.mem_get_info(self.model.device)[0]
            budget = (free - logits - _PICKING_BYTES) / 2
        largest = int(np.clip(budget // (slot * (np.mean(lengths) + nodes)), 1, 256))
        return -(-len(lengths) // -(-len(lengths) // largest))  # batches of even size

    def _rows_at_once(self, logits: Tensor) -> int:
        """Bound the temporaries of picking. A processor is fastest while they stay in its cache."""
        if not self.on_gpu:
            return 16
        return max(1, _PICKING_BYTES // picking_bytes(logits.shape[1], self.decoding))

    def _grow_batch(self, pool: Pool, trees: list[_OpenTree]) -> None:
        stepwise = []
        for tree in trees:
            if tree.members == len(tree.given) == 1 and len(tree.given[0]) >= _READ_WHOLE:
                self._read_whole(pool, tree)
            else:
                stepwise.append(tree)
        rows = [_Row(t, [*range(t.members)], self._read_prompt(pool, t.prompt)) for t in stepwise]
        waiting: list[_Row] = []
        while rows:
            rows = [child for part in self._passes(rows) for child in self._step(pool, part)]
            if self.decoding.adaptive:
                rows, waiting = self._triage([*rows, *waiting])

    def _triage(self, rows: list[_Row]) -> tuple[list[_Row], list[_Row]]:
        """Return the rows to decode now, and those that may yet be wanted."""
        fates: dict[adaptive.Fate, list[_Row]] = {"decode": [], "wait": [], "drop": []}
        for _, group in groupby(sorted(rows, key=lambda r: r.tree.index), lambda r: r.tree.index):
            tree = (own := [*group])[0].tree
            ended = [leaf.members[0] for leaf, _ in tree.leaves]
            limit = tree.max_answers or tree.members
            found = adaptive.fates([row.members for row in own], ended, limit)
            for row, fate in zip(own, found, strict=True):
                fates[fate].append(row)
        self.progress(sum(len(row.members) / row.tree.members / 2 for row in fates["drop"]))
        return fates["decode"], fates["wait"]

    def _read_whole(self, pool: Pool, tree: _OpenTree) -> None:
        """Read a given answer that has no samples in a few long passes, not step by step."""
        [answer], used = tree.given, pool.used
        start = self._read_prompt(pool, tree.prompt)
        path, rest, early = start.path, [*start.tokens, *answer], len(start.tokens) - 1
        picks: list[tuple[list[int], list[float], float]] = []
        states: list[Tensor] = []
        while rest:
            part, rest = rest[: self.pass_tokens], rest[self.pass_tokens :]
            done = extend(self.model, pool, [Extension(path, part)], None, range(early, len(part)))
            [path], early = done.paths, 0
            for logits in done.logits.split(self._rows_at_once(done.logits)):
                steps = range(len(picks), len(picks) + len(logits))
                rows = [_Row(tree, [GREEDY], start, answer[:t]) for t in steps]
                picks += self._pick(rows, logits)
            states = [*states, *done.last_states][-2:]
        *own, (tokens, logprobs, _) = picks
        ending = (tokens[GREEDY], logprobs[GREEDY]) if self.stop_tokens else (None, None)
        leaf = Leaf([GREEDY], answer, [p[1][GREEDY] for p in own], [p[2] for p in own], *ending)
        tree.leaves.append((leaf, torch.stack(states[::-1])))
        pool.used = used
        self.progress(1)

    def _read_prompt(self, pool: Pool, prompt: Sequence[int]) -> Extension:
        """Feed all but the last part of a prompt that is too long for one pass."""
        path: list[int] = []
        rest = prompt[pool.prefix :]
        while len(rest) > self.pass_tokens:
            [path] = extend(self.model, pool, [Extension(path, rest[: self.pass_tokens])]).paths
            rest = rest[self.pass_tokens :]
        return Extension(path, rest)

    def _passes(self, rows: list[_Row]) -> Iterator[list[_Row]]:
        part: list[_Row] = []
        new = slots = 0
        for row in rows:
            own_new = len(row.extension.tokens)
            own_slots = own_new + len(row.extension.path)
            new, slots, count = max(new, own_new), max(slots, own_slots), len(part) + 1
            if part and (count * new > self.pass_tokens or count * slots > self.pass_slots):
                yield part
                part, new, slots = [], own_new, own_slots
            part.append(row)
        yield part

    def _step(self, pool: Pool, rows: list[_Row]) -> Iterator[_Row]:
        """Read each row's pending tokens, let its members pick, and yield the rows that go on."""
        done = extend(self.model, pool, [row.extension for row in rows])
        paths, logits, states = done.paths, done.logits, done.last_states
        del done  # it holds every token's states
        if not rows[0].tokens:
            self.progress(len(rows) / 2)
        block = self._rows_at_once(logits)
        picks = [
            pick
            for start in range(0, len(rows), block)
            for pick in self._pick(rows[start : start + block], logits[start : start + block])
        ]
        for row, path, state, (tokens, logprobs, largest) in zip(
            rows, paths, states.unbind(), picks, strict=True
        ):
            forks: dict[tuple[int, bool], list[int]] = {}
            for member in row.members:
                forks.setdefault(self._move(row, member, tokens[member]), []).append(member)
            for (token, ends), members in forks.items():
                logprob = logprobs[members[0]]
                if ends:
                    stop = _ending(row, token, logprob)
                    leaf = Leaf(members, row.tokens, row.logprobs, row.largest_processed, *stop)
                    earlier = state if row.previous_state is None else row.previous_state
                    row.tree.leaves.append((leaf, torch.stack([state, earlier])))
                    self.progress(len(members) / row.tree.members / 2)
                    continue
                yield _Row(
                    row.tree,
                    members,
                    Extension(path, [token]),
                    [*row.tokens, token],
                    [*row.logprobs, logprob],
                    [*row.largest_processed, largest],
                    state,
                )

    def _move(self, row: _Row, member: int, token: int) -> tuple[int, bool]:
        """Return a member's token, and whether its answer ends there. Given ones are not cut."""
        if member < len(row.tree.given):
            ends = len(row.tokens) == len(row.tree.given[member])
            return _END if ends and not self.stop_tokens else token, ends
        # A closed or cut-off answer comes here once more, as its last state exists only now.
        if row.tokens and row.tokens[-1] in self.closing_tokens:
            return _CLOSED, True
        if len(row.tokens) == self.decoding.max_new_tokens:
            return _END, True
        return token, token in self.stop_tokens

    def _force(self, rows: list[_Row], logits: Tensor, tokens: Tensor) -> Tensor:
        """Put in the given answers' tokens. After the last comes the likeliest stop token."""
        stops = torch.as_tensor(sorted(self.stop_tokens) or [0], device=logits.device)
        picked, stop = tokens.tolist(), stops[logits[:, stops].argmax(1)].tolist()
        for row, own, end in zip(rows, picked, stop, strict=True):
            step = len(row.tokens)
            own[: len(row.tree.given)] = [t[step] if step < len(t) else end for t in row.tree.given]
        return torch.as_tensor(picked, device=logits.device)

    def _pick(
        self, rows: list[_Row], logits: Tensor
    ) -> Iterator[tuple[list[int], list[float], float]]:
        """Yield per row the members' tokens, their log-probabilities and the top processed one."""
        logits, device = logits.float(), logits.device
        last = self.decoding.max_new_tokens - 1
        seen = padded([[*row.tree.prompt, *row.tokens] for row in rows])
        uniforms = np.stack([row.tree.uniforms[:, min(len(row.tokens), last)] for row in rows])
        candidates, probabilities = sampling_distribution(
            logits, torch.as_tensor(seen, device=device), self.decoding
        )
        sampled = draw(candidates, probabilities, torch.as_tensor(uniforms, device=device))
        tokens = torch.cat([logits.argmax(1, keepdim=True), sampled], 1)
        if any(row.tree.given for row in rows):
            tokens = self._force(rows, logits, tokens)
        logprobs = logits.log_softmax(1).gather(1, tokens)

        greedy = [i for i, row in enumerate(rows) if row.members[0] == GREEDY]
        if greedy:
            steps = reduce_greedy(logits[greedy], tokens[greedy, GREEDY])
            for i, reduced in zip(greedy, steps, strict=True):
                rows[i].tree.greedy_steps.append(reduced)
        largest = probabilities.amax(1).log()
        return zip(tokens.tolist(), logprobs.tolist(), largest.tolist(), strict=True)
