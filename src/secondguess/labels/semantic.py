"""Cosine similarity under a sentence encoder."""

from collections.abc import Callable, Sequence

import numpy as np

from secondguess.records import Floats


def best_cosines(
    answers: Sequence[str],
    references: Sequence[Sequence[str]],
    embed: Callable[[list[str]], Floats],
) -> list[float]:
    """Each answer's cosine with its nearest reference, clipped to [0, 1]. An empty one gets 0."""
    groups = [[answer, *given] for answer, given in zip(answers, references, strict=True)]
    vectors = embed([text for group in groups for text in group]).astype(np.float64)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    parts = np.split(vectors, np.cumsum([len(group) for group in groups])[:-1])
    # Rounded to float32's precision, so that identical texts reach a threshold of 1.
    return [
        round(float((part[1:] @ part[0]).max().clip(0, 1)), 6) if answer else 0.0
        for answer, part in zip(answers, parts, strict=True)
    ]
