"""The records of a growing tree, and how a row forks and ends once its members have picked."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
from torch import Tensor

from secondguess.backends.transformers.endings import Endings, Phase
from secondguess.backends.transformers.logits import Step
from secondguess.backends.transformers.pool import Extension
from secondguess.backends.transformers.transfer import download
from secondguess.records import Floats, Gram, Ints

GREEDY = 0
_END = -1  # the pick of a member whose answer is cut off
_CLOSED = -2  # that of one whose last token was a closing token
_STOP_TEXT = -3  # that of one whose last tokens hold a stop text


class Distribution(NamedTuple):
    """This is what every answer keeps of a step's raw distribution."""

    confidence: float  # minus the mean of its ten largest log-probabilities
    logsumexp: float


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
    distributions: list[Distribution]


@dataclass(frozen=True)
class Tree:
    index: int  # of its prompt
    leaves: list[Leaf]  # by first member
    greedy_steps: list[Step]
    last_states: Gram
    predicting_states: Gram
    spared: int  # the last samples, which adaptive sampling did not draw
    decoder: str  # the name of its reader
    vocabulary: int


@dataclass
class OpenTree:
    index: int
    prompt: Sequence[int]
    penalised: Ints  # the tokens that the decoder has read before the answer
    uniforms: Floats
    members: int
    given: list[list[int]]  # the first members' tokens
    max_answers: int | None  # beside the greedy one
    leaves: list[tuple[Leaf, Tensor]] = field(default_factory=list)  # with (2, L + 1, d) states
    greedy_steps: list[Step] = field(default_factory=list)
    vocabulary: int = 0


def finish(trees: Sequence[OpenTree], decoder: str) -> Iterator[Tree]:
    """Reduce the leaves' states to their Gram matrices, and fetch those of all trees at once."""
    reduced, widths = [], []
    for tree in trees:
        tree.leaves.sort(key=lambda entry: entry[0].members[0])
        if tree.max_answers:
            del tree.leaves[tree.max_answers + 1 :]
        states = torch.stack([entry[1] for entry in tree.leaves], 2).double()  # (2, L + 1, M, d)
        reduced += [states @ states.mT, states.mean(-1)]
        widths.append(states.shape[-1])
    found = download(reduced)
    for tree, products, means, width in zip(trees, found[::2], found[1::2], widths, strict=True):
        drawn = {member for leaf, _ in tree.leaves for member in leaf.members}
        kept = min({*range(tree.members + 1)} - drawn)
        last, predicting = (Gram(products[i], means[i], width) for i in (0, 1))
        leaves = [replace(x, members=[m for m in x.members if m < kept]) for x, _ in tree.leaves]
        steps, spared = tree.greedy_steps[: len(leaves[0].tokens) + 1], tree.members - kept
        yield Tree(tree.index, leaves, steps, last, predicting, spared, decoder, tree.vocabulary)


@dataclass
class Row:
    tree: OpenTree
    members: list[int]
    extension: Extension  # what the model has yet to read
    tokens: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)
    largest_processed: list[float] = field(default_factory=list)
    states: Sequence[Tensor] = ()  # the last few, up to the one that predicted its last token
    phase: Phase = field(default_factory=Phase)
    distributions: list[Distribution] = field(default_factory=list)


class Pick(NamedTuple):
    """This is what one row's members take from a step."""

    tokens: list[int]  # by member
    logprobs: list[float]
    largest_processed: float
    distribution: Distribution
    step: Step | None  # if the row holds the greedy answer
    lacks_ties: bool  # If so, it had too few candidates, and must be picked again.


def fork(
    endings: Endings, limit: int, row: Row, pick: Pick, path: list[int], state: Tensor
) -> Iterator[Row]:
    """Yield the rows that go on from this one, and give its tree the answers that end here."""
    forks: dict[tuple[int, bool], list[int]] = {}
    for member in row.members:
        move = _move(endings, row, member, pick.tokens[member], limit)
        forks.setdefault(move, []).append(member)
    for (token, ends), members in forks.items():
        logprob, known = pick.logprobs[members[0]], [*row.states, state]
        if ends:
            row.tree.leaves.append(_leaf(endings, row, members, token, logprob, known))
            continue
        yield Row(
            row.tree,
            members,
            Extension(path, [token]),
            written := [*row.tokens, token],
            [*row.logprobs, logprob],
            [*row.largest_processed, pick.largest_processed],
            known[1 - endings.lookback :],
            endings.advance(row.phase, written),
            [*row.distributions, pick.distribution],
        )


def _leaf(
    endings: Endings, row: Row, members: list[int], pick: int, logprob: float, states: list[Tensor]
) -> tuple[Leaf, Tensor]:
    """Return a leaf, with its last and its predicting state."""
    count = len(row.tokens)
    stop: tuple[int | None, float | None] = (None, None) if pick == _END else (pick, logprob)
    if pick == _STOP_TEXT:
        count = endings.before_stop_text(row.phase, row.tokens) or 0
    if count < len(row.tokens):  # The tokens that spell the stop text count as one stop token.
        stop = row.tokens[count], sum(row.logprobs[count:])
        states = states[: count - len(row.tokens)]
    elif pick in (_CLOSED, _STOP_TEXT):  # The last token holds the end, which so is sure.
        stop = row.tokens[-1], 0.0
    tokens, logprobs = row.tokens[:count], row.logprobs[:count]
    largest, distributions = row.largest_processed[:count], row.distributions[:count]
    leaf = Leaf(members, tokens, logprobs, largest, *stop, distributions)
    return leaf, torch.stack([states[-1], states[-2:][0]])


def _move(endings: Endings, row: Row, member: int, token: int, limit: int) -> tuple[int, bool]:
    """Return a member's token, and whether its answer ends there. Given ones are not cut."""
    so_far = row.phase, row.tokens
    if member < len(row.tree.given):
        ends = len(row.tokens) == len(row.tree.given[member])
        return _END if ends and not endings.stop_tokens else token, ends
    # A closed or cut-off answer comes here once more, as its last state exists only now.
    if endings.before_stop_text(*so_far) is not None:
        return _STOP_TEXT, True
    if endings.is_closed(*so_far):
        return _CLOSED, True
    if endings.is_cut_off(*so_far, limit):
        return _END, True
    return token, endings.stops(*so_far, token)
