"""Let the members of rows pick their tokens on the device, and read the result on the host."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from secondguess.backends.transformers.logits import (
    Decoding,
    draw,
    largest,
    reduce_greedy,
    sampling_distribution,
    steps_of,
)
from secondguess.backends.transformers.pool import padded
from secondguess.backends.transformers.rows import GREEDY, Distribution, Pick, Row
from secondguess.backends.transformers.transfer import download, upload, where_float64_works
from secondguess.records import TOP_TOKENS

_FREE, _STOP = -1, -2  # in place of a forced token


def _force(rows: Sequence[Row], logits: Tensor, tokens: Tensor, stops: Collection[int]) -> Tensor:
    """Put in the tokens that close reasoning, and those of given answers.

    After a given answer's last token comes the likeliest stop token.
    """
    members = max(tokens.shape[1], *(len(row.tree.given) for row in rows))
    table = np.full((len(rows), members), _FREE)
    for row, own in zip(rows, table, strict=True):
        step = len(row.tokens)
        if row.phase.forced:
            own[:] = row.phase.forced[0]
        own[: len(row.tree.given)] = [t[step] if step < len(t) else _STOP for t in row.tree.given]
    forced, ends = (upload(x, logits.device) for x in (table, sorted(stops) or [0]))
    stop = ends[logits[:, ends].argmax(1, keepdim=True)]
    tokens = nn.functional.pad(tokens, (0, members - tokens.shape[1]))
    return tokens.where(forced == _FREE, forced.where(forced != _STOP, stop))


def pick_on_device(
    rows: Sequence[Row],
    logits: Tensor,
    decoding: Decoding,
    stops: Collection[int],
    candidates: int | None,
) -> list[Tensor]:
    """Return the tensors from which `fetch_picks` makes these rows' picks. It waits for nothing."""
    logits = where_float64_works(logits).float()
    last, device = decoding.steps - 1, logits.device
    seen = padded([np.append(row.tree.penalised, row.tokens) for row in rows])
    uniforms = np.stack([row.tree.uniforms[:, min(len(row.tokens), last)] for row in rows])
    kept, probabilities = sampling_distribution(logits, upload(seen, device), decoding, candidates)
    sampled = draw(kept.clamp(min=0), probabilities, upload(uniforms, device))
    tokens = torch.cat([logits.argmax(1, keepdim=True), sampled], 1)
    if any(row.tree.given or row.phase.forced for row in rows):
        tokens = _force(rows, logits, tokens, stops)
    every = logits.log_softmax(1)
    top, _ = largest(every, TOP_TOKENS)
    scalars = probabilities.amax(1).log(), -top.mean(1), logits.amax(1) - top[:, 0], kept[:, 0] < 0
    greedy = upload(np.flatnonzero([row.members[0] == GREEDY for row in rows]), device)
    steps = reduce_greedy(logits[greedy], tokens[greedy, GREEDY])
    return [tokens, every.gather(1, tokens), torch.stack([x.double() for x in scalars], 1), *steps]


def fetch_picks(rows: Sequence[Row], blocks: Sequence[list[Tensor]]) -> Iterator[Pick]:
    """Fetch the picks of all blocks of a pass, with one wait for the device."""
    found, remaining = iter(download([tensor for block in blocks for tensor in block])), iter(rows)
    for block in blocks:
        tokens, logprobs, scalars, *of_greedy = (next(found) for _ in block)
        steps = iter(steps_of(*of_greedy))
        columns = tokens.astype(np.int64).tolist(), logprobs.tolist(), scalars.tolist()
        for own, chances, (top, confidence, total, lacks) in zip(*columns, strict=True):
            step = next(steps) if next(remaining).members[0] == GREEDY else None
            yield Pick(own, chances, top, Distribution(confidence, total), step, bool(lacks))
