"""SATMD: token-level Mahalanobis distances by layer, and a regression on them."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from secondguess.detectors.density import Gaussian, fit_gaussian
from secondguess.detectors.trained import Example
from secondguess.errors import UserError
from secondguess.records import Floats
from secondguess.training.lessons import Learner, Lesson, Options, Weights, nested, part_of
from secondguess.training.linear import fit_ridges

GOOD, FEWEST_TOKENS, COMPONENTS = 0.3, 10, 10


def _distances(weights: Weights, examples: Sequence[Example]) -> Floats:
    """(examples, layers): the mean over each one's tokens."""
    tokens = np.concatenate([example.values for example in examples])
    lengths = np.array([len(example.values) for example in examples])
    columns = []
    for layer in range(tokens.shape[1]):
        own = part_of(f"layer{layer}", weights)
        gaussian = Gaussian(own["mean"], own["axes"], own["variances"], float(own["ridge"]))
        roots = np.sqrt(gaussian.distances(tokens[:, layer]).clip(min=0))
        columns.append(np.add.reduceat(roots, lengths.cumsum() - lengths) / lengths)
    return np.column_stack(columns)


def _fit(lesson: Lesson, options: Options) -> Weights:
    first, second = map(lesson.take, lesson.parts(2))
    good = first.take(first.quality >= GOOD).examples
    enough = sum(len(example.values) for example in good) > FEWEST_TOKENS
    tokens = np.concatenate([example.values for example in (good if enough else first.examples)])
    weights: Weights = {}
    for layer in range(tokens.shape[1]):
        if (gaussian := fit_gaussian([[*tokens[:, layer]]])) is None:
            raise UserError("all of its answers have the same states. Add other questions.")
        weights |= nested(f"layer{layer}", {k: np.asarray(v) for k, v in asdict(gaussian).items()})
    found = _distances(weights, second.examples)
    axes = np.linalg.svd(found - found.mean(0), full_matrices=False)[2][:COMPONENTS]
    [ridge] = fit_ridges(found @ axes.T, 1 - second.quality, [1])
    return weights | ridge | {"slopes": ridge["slopes"] @ axes}


SATMD = Learner(_fit, lambda w, examples, _: _distances(w, examples) @ w["slopes"] + w["intercept"])
