"""Label an answer by its cosine with the references, under a sentence encoder."""

from collections.abc import Callable, Sequence
from itertools import islice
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
    qualities = [float(bool(answer)) for answer in answers]
    # The encoder is the slow part, and an answer that equals a reference has 1 without it.
    asked = [row for row, answer in enumerate(answers) if answer and answer not in references[row]]
    if asked:
        vectors = iter(embed([text for row in asked for text in (answers[row], *references[row])]))
        for row in asked:
            group = np.array([*islice(vectors, 1 + len(references[row]))], dtype=np.float64)
            group /= np.linalg.norm(group, axis=1, keepdims=True)
            # Rounded to float32's precision, so that equal embeddings reach a threshold of 1.
            qualities[row] = round(float((group[1:] @ group[0]).max().clip(0, 1)), 6)
    return qualities


@labeller("semantic", "Cosine", "cosine", threshold=0.9, role="embedding")
def semantic(answers: Sequence[str], questions: Sequence[Question], embed: Any) -> list[float]:
    return best_cosines(answers, [question.references for question in questions], embed)
