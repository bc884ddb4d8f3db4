"""The one interface of all learners."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from secondguess.detectors.trained import Example
from secondguess.folds import FOLDS
from secondguess.records import Bools, Floats, Ints

Weights = dict[str, Floats]  # all that was learnt, as plain arrays
Options = Mapping[str, Any]


@dataclass(frozen=True)
class Lesson:
    """Labelled examples. A learner sees nothing else, so all that it chooses comes from these."""

    examples: Sequence[Example]
    wrong: Bools
    quality: Floats
    questions: Ints  # equal for the examples of one question

    def take(self, chosen: Bools) -> "Lesson":
        examples = [*compress(self.examples, chosen)]
        return Lesson(examples, self.wrong[chosen], self.quality[chosen], self.questions[chosen])

    def parts(self, count: int = FOLDS) -> Iterator[Bools]:
        """Which examples each of `count` parts holds: whole questions, with both kinds in each."""
        _, first, member = np.unique(self.questions, return_index=True, return_inverse=True)
        ranks = np.argsort(np.argsort(self.wrong[first], kind="stable"))
        return (ranks[member] % count == part for part in range(count))


@dataclass(frozen=True)
class Learner:
    fit: Callable[[Lesson, Options], Weights]
    predict: Callable[[Weights, Sequence[Example], Options], Floats]  # higher: more likely wrong


def stacked(examples: Sequence[Example]) -> Floats:
    return np.stack([example.values for example in examples]).astype(np.float64)


def scaler(rows: Floats) -> Weights:
    spread = rows.std(0)
    return {"centre": rows.mean(0), "spread": np.where(spread > 1e-6, spread, 1)}


def scaled(weights: Weights, rows: Floats) -> Floats:
    return (rows - weights["centre"]) / weights["spread"]


def nested(prefix: str, weights: Weights) -> Weights:
    return {f"{prefix}/{name}": values for name, values in weights.items()}


def part_of(prefix: str, weights: Weights) -> Weights:
    own = (name for name in weights if name.startswith(f"{prefix}/"))
    return {name.partition("/")[2]: weights[name] for name in own}
