"""Split questions so that nothing is fitted on the question that it is used on."""

from collections.abc import Callable, Iterable
from itertools import combinations

import numpy as np

from secondguess.records import Floats, Ints
from secondguess.storage.keys import digest

FOLDS = 5


def numbered(names: Iterable[str]) -> Ints:
    """Number the names from 0, in an order that depends on neither the rows nor the alphabet."""
    return np.unique([digest(name) for name in names], return_inverse=True)[1]


def folds_of(names: Iterable[str], count: int = FOLDS) -> Ints:
    """Assign folds of even size, whatever the rows' order. Equal names share a fold."""
    return numbered(names) % count


def nested_scores(folds: Ints, score: Callable[[tuple[int, int]], Floats]) -> Floats:
    """Return (FOLDS, n) scores, of which row k owes nothing to fold k, and is NaN for that fold.

    `score` fits without two folds, and scores the items of both.
    """
    found = np.full((FOLDS, len(folds)), np.nan)
    for pair in combinations(range(FOLDS), 2):
        held = np.flatnonzero(np.isin(folds, pair))
        found[sum(pair) - folds[held], held] = score(pair)
    return found


def asked_text(text: str, image: str) -> str:
    """Return what is compared to find repeats. Equal words about two images are two questions."""
    return f"{image}\n{text}" if image else text


def groups_of(ids: Iterable[str], questions: Iterable[tuple[str, str]]) -> list[str]:
    """Name each row by the id of the first row that has the same question and passage.

    Equal questions are no independent evidence, so a group is resampled and split as a whole.
    Letter case, spacing and the closing punctuation make no difference.
    """
    first: dict[str, str] = {}
    return [
        first.setdefault(digest([*map(_plain, texts)]), id_)
        for id_, texts in zip(ids, questions, strict=True)
    ]


def _plain(text: str) -> str:
    return " ".join(text.casefold().split()).rstrip(" .?!")
