"""Logistic and ridge regression are fitted by scikit-learn, and kept as plain arrays."""

import logging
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

log = logging.getLogger(__name__)

_C_GRID = 10.0 ** np.arange(-4, 4)
_TOLERANCE = 1e-8  # At scikit-learn's 1e-4, a weak penalty stops far from its optimum.


def stacked(examples: Sequence[Example]) -> Floats:
    return np.stack([example.values for example in examples]).astype(np.float64)


def fit_scaler(rows: Floats) -> Weights:
    """Return the columns' means and deviations. A nearly constant column is not scaled."""
    scaler = StandardScaler().fit(rows)
    return {"centre": scaler.mean_, "spread": np.where(scaler.scale_ > 1e-6, scaler.scale_, 1)}


def scaled(weights: Weights, rows: Floats) -> Floats:
    return (rows - weights["centre"]) / weights["spread"]


def fit_logistic(
    rows: Floats, wrong: Bools, C: float = 1, l1: bool = False, max_iter: int = 10_000
) -> Weights:
    """Fit a logistic regression on the standardised rows, with an L2 or an L1 penalty."""
    # States are so correlated that L-BFGS is not done after 500 steps. Newton's method takes 20.
    model = LogisticRegression(C=C, solver="newton-cg", max_iter=max_iter, tol=_TOLERANCE)
    if l1:
        # liblinear penalises the intercept too, which a large scaling makes negligible.
        model.set_params(l1_ratio=1, solver="liblinear", intercept_scaling=1e4, random_state=0)
    scaler = fit_scaler(rows)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Its advice is not for our users.
        # A line search ends this way at the optimum, where the loss no longer changes in float64.
        warnings.filterwarnings("ignore", ".*line search")
        model.fit(scaled(scaler, rows), wrong)
    if model.n_iter_.max() >= max_iter:
        log.warning("A logistic regression (C = %g) has not converged in %d steps.", C, max_iter)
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
    best, lowest = (1.0, False), np.inf
    for C, l1 in product(_C_GRID, (False, True)):
        total = 0.0
        for held in training.folds():
            weights = fit_logistic(rows[~held], wrong[~held], C, l1)
            total += log_loss(predict(weights, rows[held]), wrong[held])
            if total >= lowest:  # It cannot win, and weak penalties are the slowest to fit.
                break
        else:
            best, lowest = (C, l1), total
    return fit_logistic(rows, wrong, *best)


LOGISTIC = Learner(
    lambda training, _: fit_logistic(stacked(training.examples), training.wrong),
    lambda weights, examples, _: probabilities(weights, stacked(examples)),
)
SEARCHED = Learner(_fit_searched, LOGISTIC.predict)
