"""Logistic and ridge regression are fitted by scikit-learn, and kept as plain arrays."""

import warnings
from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler

from secondguess.detectors.supervised.training_set import Learner, Options, TrainingSet
from secondguess.detectors.supervised.weights import Weights
from secondguess.detectors.trained import Example
from secondguess.records import Bools, Floats

_C_GRID = 10.0 ** np.arange(-4, 4)


def stacked(examples: Sequence[Example]) -> Floats:
    return np.stack([example.values for example in examples]).astype(np.float64)


def fit_scaler(rows: Floats) -> Weights:
    """Return the columns' means and deviations. A nearly constant column is not scaled."""
    scaler = StandardScaler().fit(rows)
    return {"centre": scaler.mean_, "spread": np.where(scaler.scale_ > 1e-6, scaler.scale_, 1)}


def scaled(weights: Weights, rows: Floats) -> Floats:
    return (rows - weights["centre"]) / weights["spread"]


def fit_logistic(
    rows: Floats,
    wrong: Bools,
    C: float = 1,
    l1: bool = False,
    max_iter: int = 500,
    tol: float = 1e-6,
) -> Weights:
    """Fit a logistic regression on the standardised rows, with an L2 or an L1 penalty."""
    scaler, model = fit_scaler(rows), LogisticRegression(C=C, max_iter=max_iter, tol=tol)
    if l1:
        # liblinear penalises the intercept too, which a large scaling makes negligible.
        model.set_params(l1_ratio=1, solver="liblinear", intercept_scaling=1e4, random_state=0)
    with warnings.catch_warnings():
        # `max_iter` is a budget: a weak penalty on separable rows is expected to use it up.
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(scaled(scaler, rows), wrong)
    return scaler | {"slopes": model.coef_[0], "intercept": model.intercept_}


def fit_ridges(rows: Floats, targets: Floats, alphas: Sequence[float]) -> list[Weights]:
    """Fit a ridge regression for each alpha, on the rows as they are."""
    # With one copy of the targets for each alpha, the fits share their Gram matrix.
    copies = np.tile(targets[:, None], len(alphas))
    model = Ridge(np.array(alphas), solver="cholesky").fit(np.asarray(rows, np.float64), copies)
    fits = zip(np.atleast_2d(model.coef_), np.reshape(model.intercept_, (-1, 1)), strict=True)
    return [{"slopes": coefficients, "intercept": intercept} for coefficients, intercept in fits]


def predict(weights: Weights, rows: Floats) -> Floats:
    return scaled(weights, rows) @ weights["slopes"] + weights["intercept"]


def probabilities(weights: Weights, rows: Floats) -> Floats:
    return np.asarray(expit(predict(weights, rows)))


def log_loss(logits: Floats, wrong: Bools) -> float:
    """Return the summed loss. scikit-learn's takes probabilities, and clips confident ones."""
    return float(np.logaddexp(0, np.where(wrong, -logits, logits)).sum())


def _fit_searched(training: TrainingSet, options: Options) -> Weights:
    """Choose C and the penalty by the cross-validated log loss, and refit on all rows."""
    rows, wrong = stacked(training.examples), training.wrong

    def loss(choice: tuple[float, bool]) -> float:
        total = 0.0
        for held in training.folds():
            # A loose tolerance is enough to rank the choices, and halves the time.
            weights = fit_logistic(
                rows[~held], wrong[~held], choice[0], choice[1], max_iter=60, tol=1e-4
            )
            total += log_loss(predict(weights, rows[held]), wrong[held])
        return total

    C, l1 = min(product(_C_GRID, (False, True)), key=loss)
    return fit_logistic(rows, wrong, C, l1, max_iter=60)


LOGISTIC = Learner(
    lambda training, _: fit_logistic(stacked(training.examples), training.wrong),
    lambda weights, examples, _: probabilities(weights, stacked(examples)),
)
SEARCHED = Learner(_fit_searched, LOGISTIC.predict)
