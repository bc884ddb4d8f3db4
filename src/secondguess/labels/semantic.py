"""Cosine similarity under a sentence encoder."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from secondguess.labels.registry import labeller
from secondguess.records import Floats, Question


def best_cosines(
    answers: Sequence[str],
    references: Sequence[Sequence[str]],
    embed: Callable[[list[str]], Floats],
) -> list[float]:
    """Return each answer's cosine with its nearest reference, in [0, 1]. An empty one gets 0."""
    groups = [[answer, *given] for answer, given in zip(answers, references, strict=True)]
    vectors = embed([text for group in groups for text in group]).astype(np.float64)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    parts = np.split(vectors, np.cumsum([len(group) for group in groups])[:-1])
    # Rounded to float32's precision, so that identical texts reach a threshold of 1.
    return [
        round(float((part[1:] @ part[0]).max().clip(0, 1)), 6) if answer else 0.0
        for answer, part in zip(answers, parts, strict=True)
    ]


@labeller("semantic", "Cosine", "cosine", threshold=0.9, role="embedding")
def semantic(answers: Sequence[str], questions: Sequence[Question], embed: Any) -> list[float]:
    return best_cosines(answers, [question.references for question in questions], embed)
