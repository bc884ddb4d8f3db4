"""SATMD regresses an answer's quality on its tokens' Mahalanobis distances in each layer."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
from sklearn.decomposition import PCA

from secondguess.detectors.density import Gaussian, fit_gaussian
from secondguess.detectors.supervised.linear import fit_ridges
from secondguess.detectors.supervised.training_set import Learner, Options, TrainingSet
from secondguess.detectors.supervised.weights import Weights, nested, unnested
from secondguess.detectors.trained import Example
from secondguess.errors import UserError
from secondguess.records import Floats

GOOD, FEWEST_TOKENS, COMPONENTS = 0.3, 10, 10


def _distances(weights: Weights, examples: Sequence[Example]) -> Floats:
    """Return the mean distance of each example's tokens, as (examples, layers)."""
    tokens = np.concatenate([example.values for example in examples])
    lengths = np.array([len(example.values) for example in examples])
    columns = []
    for layer in range(tokens.shape[1]):
        saved = unnested(f"layer{layer}", weights)
        gaussian = Gaussian(saved["mean"], saved["axes"], saved["variances"], float(saved["ridge"]))
        roots = np.sqrt(gaussian.distances(tokens[:, layer]).clip(min=0))
        columns.append(np.add.reduceat(roots, lengths.cumsum() - lengths) / lengths)
    return np.column_stack(columns)


def _fit(training: TrainingSet, options: Options) -> Weights:
    first, second = map(training.take, training.folds(2))
    good = first.take(first.quality >= GOOD).examples
    enough = sum(len(example.values) for example in good) > FEWEST_TOKENS
    tokens = np.concatenate([example.values for example in (good if enough else first.examples)])
    weights: Weights = {}
    for layer in range(tokens.shape[1]):
        if (gaussian := fit_gaussian([[*tokens[:, layer]]])) is None:
            raise UserError("all of its answers have the same states. Add other questions.")
        weights |= nested(f"layer{layer}", {k: np.asarray(v) for k, v in asdict(gaussian).items()})
    found = _distances(weights, second.examples)
    axes = PCA(min(COMPONENTS, *found.shape), svd_solver="full").fit(found).components_
    [ridge] = fit_ridges(found @ axes.T, 1 - second.quality, [1])
    return weights | ridge | {"slopes": ridge["slopes"] @ axes}


SATMD = Learner(_fit, lambda w, examples, _: _distances(w, examples) @ w["slopes"] + w["intercept"])
