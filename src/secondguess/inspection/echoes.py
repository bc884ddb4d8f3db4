"""For claim-level AIC: where each sample comes nearest to a claim, in the model's own states."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from secondguess.inspection.features import capture
from secondguess.records import Echoes, Floats, Generation, Gram, widened

_AT_ONCE = 16  # questions, since every sample's states are held


def nearest_stretch(claim: Floats, sample: Floats) -> Floats:
    """Of the means over stretches as long as the claim, the one nearest to its own. (tokens, d)"""
    width = min(len(claim), len(sample))
    sums = np.concatenate([np.zeros_like(sample[:1]), sample]).cumsum(0, dtype=np.float64)
    means = (sums[width:] - sums[:-width]) / width
    found: Floats = means[((means - claim.mean(0)) ** 2).sum(1).argmin()]
    return found


def _echoes(model: Any, generations: Sequence[Generation]) -> Iterator[Echoes]:
    alone = [replace(g, answers=[answer]) for g in generations for answer in g.answers]
    captured = iter(capture(model, alone, ["middle"]))
    for found in generations:
        states = [widened(next(captured).middle) for _ in found.answers]
        grams = []
        for claim in (states[0][claim.tokens] for claim in found.claims):
            near = [nearest_stretch(claim, states[index]) for index in found.scored_samples]
            grams.append(Gram.of(np.stack([claim.mean(0), *near])))
        yield Echoes(grams)


def echoes(model: Any, generations: Sequence[Generation]) -> list[Echoes]:
    starts = range(0, len(generations), _AT_ONCE)
    return [
        one for start in starts for one in _echoes(model, generations[start : start + _AT_ONCE])
    ]
