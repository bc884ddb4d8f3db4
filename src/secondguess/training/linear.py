"""Logistic and ridge regression."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import solve
from scipy.optimize import minimize
from scipy.special import expit

from secondguess.records import Bools, Floats
from secondguess.training.lessons import Learner, Lesson, Options, Weights, scaled, scaler, stacked

_STRENGTHS = 10.0 ** np.arange(-4, 4)  # C


def fit_logistic(
    rows: Floats,
    wrong: Bools,
    strength: float = 1,
    *,
    sparse: bool = False,
    steps: int = 500,
    prior: Floats | float = 0,
) -> Weights:
    """On standardised rows: `strength` times the summed loss, plus |w|² / 2 or, if `sparse`, |w|.

    The slopes are `prior` + w. |w| has no gradient at 0, so it is minimised as the difference of
    two non-negative vectors.
    """
    scale, width = scaler(rows), rows.shape[1]
    inputs, signs = scaled(scale, rows), np.where(wrong, 1.0, -1.0)

    def slopes(point: Floats) -> Floats:
        return point[1 : width + 1] - point[width + 1 :] if sparse else point[1:]

    def objective(point: Floats) -> tuple[float, Floats]:
        w = slopes(point)
        margins = signs * (inputs @ (prior + w) + point[0])
        pull = -signs * expit(-margins)
        along = pull @ inputs
        penalty = point[1:].sum() if sparse else w @ w / 2
        rest = [along + 1 / strength, 1 / strength - along] if sparse else [along + w / strength]
        return np.logaddexp(0, -margins).sum() + penalty / strength, np.hstack([pull.sum(), *rest])

    bounds = [(None, None), *[(0, None)] * (2 * width)] if sparse else None
    start = np.zeros(1 + width * (1 + sparse))
    best = minimize(
        objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": steps}
    ).x
    return scale | {"slopes": prior + slopes(best), "intercept": best[:1]}


def linear(weights: Weights, rows: Floats) -> Floats:
    return scaled(weights, rows) @ weights["slopes"] + weights["intercept"]


def probabilities(weights: Weights, rows: Floats) -> Floats:
    found: Floats = expit(linear(weights, rows))
    return found


def log_loss(logits: Floats, wrong: Bools) -> float:
    return float(np.logaddexp(0, np.where(wrong, -logits, logits)).sum())


def _searched(lesson: Lesson, options: Options) -> Weights:
    rows, wrong = stacked(lesson.examples), lesson.wrong

    def fit(kept: Bools, choice: tuple[float, bool]) -> Weights:
        return fit_logistic(rows[kept], wrong[kept], choice[0], sparse=choice[1], steps=60)

    def loss(choice: tuple[float, bool]) -> float:
        return sum(log_loss(linear(fit(~h, choice), rows[h]), wrong[h]) for h in lesson.parts())

    best = min(((c, sparse) for c in _STRENGTHS for sparse in (False, True)), key=loss)
    return fit(np.ones(len(rows), dtype=bool), best)


def fit_ridges(rows: Floats, targets: Floats, penalties: Sequence[float]) -> Iterator[Weights]:
    """On the rows as they are, with an intercept. The smaller of the two products is solved."""
    centre, mean = rows.mean(0, dtype=np.float64), targets.mean()
    inputs, few = rows - centre, len(rows) < rows.shape[1]
    products = inputs @ inputs.T if few else inputs.T @ inputs
    right = targets - mean if few else (targets - mean) @ inputs
    for penalty in penalties:
        solved = solve(products + penalty * np.eye(len(products)), right, assume_a="pos")
        slopes = solved @ inputs if few else solved
        yield {"slopes": slopes, "intercept": np.array([mean - centre @ slopes])}


LOGISTIC = Learner(
    lambda lesson, _: fit_logistic(stacked(lesson.examples), lesson.wrong),
    lambda weights, examples, _: probabilities(weights, stacked(examples)),
)
SEARCHED = Learner(_searched, LOGISTIC.predict)
