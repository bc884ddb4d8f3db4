"""Every learner fits weights on a training set, and scores examples with them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from secondguess.detectors.supervised.weights import Weights
from secondguess.detectors.trained import Example
from secondguess.evaluation.folds import FOLDS
from secondguess.records import Bools, Floats, Ints

Options = Mapping[str, Any]


@dataclass(frozen=True)
class TrainingSet:
    """A learner sees only these labelled examples, so all that it chooses comes from them."""

    examples: Sequence[Example]
    wrong: Bools
    quality: Floats
    questions: Ints  # equal for the examples of one question

    def take(self, chosen: Bools) -> "TrainingSet":
        examples = [*compress(self.examples, chosen)]
        return TrainingSet(
            examples, self.wrong[chosen], self.quality[chosen], self.questions[chosen]
        )

    def folds(self, count: int = FOLDS) -> Iterator[Bools]:
        """Yield a mask for each fold. Folds hold whole questions, and are stratified by label."""
        _, first, member = np.unique(self.questions, return_index=True, return_inverse=True)
        ranks = np.argsort(np.argsort(self.wrong[first], kind="stable"))
        return (ranks[member] % count == fold for fold in range(count))


@dataclass(frozen=True)
class Learner:
    fit: Callable[[TrainingSet, Options], Weights]
    predict: Callable[[Weights, Sequence[Example], Options], Floats]  # higher: more likely wrong
