"""Find where each sample's states come nearest to a claim's, for claim-level AIC."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from secondguess.backends.transformers.prompts import Prompter
from secondguess.records import Echoes, Floats, Generation, Gram, widened
from secondguess.signals.passes.features import capture

_AT_ONCE = 16  # questions, since every sample's states are held


def nearest_stretch(claim: Floats, sample: Floats) -> Floats:
    """Return the mean state of the sample's stretch nearest to the claim. Both are (tokens, d)."""
    width = min(len(claim), len(sample))
    sums = np.concatenate([np.zeros_like(sample[:1]), sample]).cumsum(0, dtype=np.float64)
    means = (sums[width:] - sums[:-width]) / width
    nearest: Floats = means[((means - claim.mean(0)) ** 2).sum(1).argmin()]
    return nearest


def _echoes(
    model: Any, generations: Sequence[Generation], prompter: Prompter | None
) -> Iterator[Echoes]:
    alone = [replace(g, answers=[answer]) for g in generations for answer in g.answers]
    captured = iter(capture(model, alone, ["middle"], prompter=prompter))
    for generation in generations:
        states = [widened(next(captured).middle) for _ in generation.answers]
        grams = []
        for claim in (states[0][claim.tokens] for claim in generation.claims):
            near = [nearest_stretch(claim, states[index]) for index in generation.scored_samples]
            grams.append(Gram.of(np.stack([claim.mean(0), *near])))
        yield Echoes(grams)


def echoes(
    model: Any, generations: Sequence[Generation], prompter: Prompter | None = None
) -> list[Echoes]:
    batches = (generations[i : i + _AT_ONCE] for i in range(0, len(generations), _AT_ONCE))
    return [one for batch in batches for one in _echoes(model, batch, prompter)]
