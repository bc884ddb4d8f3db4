"""Split questions so that nothing is fitted on the question that it is used on."""

from collections.abc import Iterable

import numpy as np

from secondguess.records import Ints
from secondguess.storage.keys import digest

FOLDS = 5


def numbered(names: Iterable[str]) -> Ints:
    """Number the names from 0, in an order that depends on neither the rows nor the alphabet."""
    return np.unique([digest(name) for name in names], return_inverse=True)[1]


def folds_of(names: Iterable[str], count: int = FOLDS) -> Ints:
    """Assign folds of even size, whatever the rows' order. Equal names share a fold."""
    return numbered(names) % count
