"""Split questions so that nothing is fitted on the question that it is used on."""

from collections.abc import Iterable

import numpy as np

from secondguess.keys import digest
from secondguess.records import Ints

FOLDS = 5


def folds_of(names: Iterable[str], count: int = FOLDS) -> Ints:
    """Of even size, whatever the rows' order. Equal names share a fold."""
    folds: Ints = np.unique([digest(name) for name in names], return_inverse=True)[1] % count
    return folds
