"""TAD reads a row for each token: its probability, then its attention 1 to 10 tokens back."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from secondguess.detectors.supervised.linear import fit_ridges
from secondguess.detectors.supervised.training_set import Learner, Options, TrainingSet
from secondguess.detectors.supervised.weights import Weights
from secondguess.detectors.trained import Example
from secondguess.errors import UserError
from secondguess.evaluation.metrics import prr
from secondguess.records import Floats

LAGS = 10
ALPHAS = (10, 1, 0.1, 0.01, 0.001, 0.0001)


def _lagged(values: Floats) -> Floats:
    """Return (T, LAGS) earlier values, the nearest first, with zeros before the answer."""
    padded = np.concatenate([np.zeros(LAGS), values[:-1]])
    return np.lib.stride_tricks.sliding_window_view(padded, LAGS)[:, ::-1]


def _fit_on(training: TrainingSet, earlier: list[Floats], alphas: Sequence[float]) -> list[Weights]:
    rows, targets = [], []
    for example, carried, quality in zip(training.examples, earlier, training.quality, strict=True):
        probs, before = example.values[:, 0], _lagged(carried)
        columns = [example.values, _lagged(probs), before, probs[:, None] * before]
        rows.append(np.hstack(columns)[1:])
        targets += [quality] * (len(probs) - 1)
    if not targets:
        raise UserError(
            "it learns from an answer's later tokens, and these have none. Leave it out."
        )
    return fit_ridges(np.concatenate(rows), np.array(targets), alphas)


def confidences(weights: Weights, example: Example) -> Floats:
    probs = example.values[:, 0].astype(np.float64)
    fixed, of_probs, of_before, of_product = np.split(
        weights["slopes"], [-3 * LAGS, -2 * LAGS, -LAGS]
    )
    base = example.values @ fixed + _lagged(probs) @ of_probs + weights["intercept"]
    found = np.concatenate([np.zeros(LAGS), probs])
    for t in range(1, len(probs)):
        carried = found[t : t + LAGS][::-1] @ (of_before + probs[t] * of_product)
        found[LAGS + t] = min(max(base[t] + carried, 0), 1)
    return found[LAGS:]


def _aggregated(found: Sequence[Floats], by_logs: bool) -> Floats:
    return np.array([-np.log(c + 1e-5).sum() if by_logs else -c.mean() for c in found])


def _fit(training: TrainingSet, options: Options) -> Weights:
    held_out: list[list[Floats]] = [[np.empty(0)] * len(training.wrong) for _ in ALPHAS]
    for held in training.folds():
        rest = training.take(~held)
        true = [np.full(len(e.values), q) for e, q in zip(rest.examples, rest.quality, strict=True)]
        for found, weights in zip(held_out, _fit_on(rest, true, ALPHAS), strict=True):
            for index in np.flatnonzero(held).tolist():
                found[index] = confidences(weights, training.examples[index])
    best, by_logs = max(
        product(range(len(ALPHAS)), (False, True)),
        key=lambda choice: prr(training.quality, _aggregated(held_out[choice[0]], choice[1])),
    )
    [weights] = _fit_on(training, held_out[best], [ALPHAS[best]])
    return weights | {"by_logs": np.array(by_logs, dtype=np.float64)}


TAD = Learner(
    _fit,
    lambda w, examples, _: _aggregated([confidences(w, e) for e in examples], bool(w["by_logs"])),
)
