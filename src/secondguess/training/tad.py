"""TAD. An example has a row for each token: its probability, then its attention 1 to 10 back."""

from collections.abc import Sequence

import numpy as np

from secondguess.detectors.trained import Example
from secondguess.errors import UserError
from secondguess.evaluation.metrics import prr
from secondguess.records import Floats
from secondguess.training.lessons import Learner, Lesson, Options, Weights
from secondguess.training.linear import fit_ridges

LAGS = 10
PENALTIES = (10, 1, 0.1, 0.01, 0.001, 0.0001)


def _lagged(values: Floats) -> Floats:
    """(T, LAGS): each token's earlier values, the nearest first, with zeros before the answer."""
    padded = np.concatenate([np.zeros(LAGS), values[:-1]])
    return np.lib.stride_tricks.sliding_window_view(padded, LAGS)[:, ::-1]


def _fit_on(lesson: Lesson, earlier: Sequence[Floats], penalties: Sequence[float]) -> list[Weights]:
    rows, targets = [], []
    for example, confidences, quality in zip(lesson.examples, earlier, lesson.quality, strict=True):
        own, before = example.values[:, 0], _lagged(confidences)
        rows.append(np.hstack([example.values, _lagged(own), before, own[:, None] * before])[1:])
        targets += [quality] * (len(own) - 1)
    if not targets:
        raise UserError(
            "it learns from an answer's later tokens, and these have none. Leave it out."
        )
    return [*fit_ridges(np.concatenate(rows), np.array(targets), penalties)]


def confidences(weights: Weights, example: Example) -> Floats:
    own = example.values[:, 0].astype(np.float64)
    fixed, of_own, of_before, of_product = np.split(
        weights["slopes"], [-3 * LAGS, -2 * LAGS, -LAGS]
    )
    base = example.values @ fixed + _lagged(own) @ of_own + weights["intercept"]
    found = np.concatenate([np.zeros(LAGS), own])
    for t in range(1, len(own)):
        carried = found[t : t + LAGS][::-1] @ (of_before + own[t] * of_product)
        found[LAGS + t] = min(max(base[t] + carried, 0), 1)
    return found[LAGS:]


def _aggregated(found: Sequence[Floats], by_logs: bool) -> Floats:
    return np.array([-np.log(c + 1e-5).sum() if by_logs else -c.mean() for c in found])


def _fit(lesson: Lesson, options: Options) -> Weights:
    held_out: list[list[Floats]] = [[np.empty(0)] * len(lesson.wrong) for _ in PENALTIES]
    for held in lesson.parts():
        rest = lesson.take(~held)
        true = [np.full(len(e.values), q) for e, q in zip(rest.examples, rest.quality, strict=True)]
        for found, weights in zip(held_out, _fit_on(rest, true, PENALTIES), strict=True):
            for index in np.flatnonzero(held).tolist():
                found[index] = confidences(weights, lesson.examples[index])
    best, by_logs = max(
        ((index, by_logs) for index in range(len(PENALTIES)) for by_logs in (False, True)),
        key=lambda choice: prr(lesson.quality, _aggregated(held_out[choice[0]], choice[1])),
    )
    [weights] = _fit_on(lesson, held_out[best], [PENALTIES[best]])
    return weights | {"by_logs": np.array(by_logs, dtype=np.float64)}


TAD = Learner(
    _fit,
    lambda w, examples, _: _aggregated([confidences(w, e) for e in examples], bool(w["by_logs"])),
)
