"""`stack` fits a probe, and a regression on it and on other detectors' scores.

A few hundred labels cannot tell correlated scores' weights apart. So those start equal, and the
labels move them only as far as they can support. The constants were settled for the first form, on
the questions of config/development.yaml.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from secondguess.detectors.supervised import linear
from secondguess.detectors.supervised.training_set import Learner, Options, TrainingSet
from secondguess.detectors.supervised.weights import Weights, nested, unnested
from secondguess.detectors.trained import Example
from secondguess.records import Bools, Floats

_RIDGE = 3  # for each feature of the state
_C = 0.01  # the inverse of the pull towards the prior
_BLEND_C = 0.1  # likewise, settled on the design split of docs/findings.md
_PRIOR_OF_SCORES, _PRIOR_OF_PROBE = 1.2, 0.6  # logits for each standard deviation


def fit_around(prior: Floats, rows: Floats, wrong: Bools, C: float) -> Weights:
    """Fit a logistic regression whose L2 penalty draws the coefficients towards `prior`."""
    # scikit-learn shrinks only towards zero, and takes no offset that could stand for the prior.
    scaler = linear.fit_scaler(rows)
    inputs = linear.scaled(scaler, rows)

    def objective(point: Floats) -> tuple[float, Floats]:
        intercept, shift = point[0], point[1:]
        logits = inputs @ (prior + shift) + intercept
        errors = expit(logits) - wrong
        gradient = np.append(errors.sum(), errors @ inputs + shift / C)
        return float(linear.log_loss(logits, wrong) + shift @ shift / (2 * C)), gradient

    best = minimize(objective, np.zeros(1 + len(prior)), jac=True, method="L-BFGS-B").x
    return scaler | {"slopes": prior + best[1:], "intercept": best[:1]}


def _fit_probe(states: Floats, quality: Floats) -> Weights:
    scaler, alpha = linear.fit_scaler(states), _RIDGE * states.shape[1]
    [ridge] = linear.fit_ridges(linear.scaled(scaler, states), 1 - quality, [alpha])
    return ridge | scaler


def _scores(examples: Sequence[Example]) -> Floats:
    return np.array([example.scores for example in examples])


def _fit(training: TrainingSet, options: Options) -> Weights:
    count = len(training.examples[0].scores)
    prior = np.full(count, _PRIOR_OF_SCORES / count)
    if not options.get("probe", True):
        return nested("top", fit_around(prior, _scores(training.examples), training.wrong, _C))
    states, quality = linear.stacked(training.examples), training.quality
    # On its own training answers the probe would look far better than it is.
    probed = np.empty(len(states))
    for held in training.folds():
        probed[held] = linear.predict(_fit_probe(states[~held], quality[~held]), states[held])
    inputs = np.column_stack([_scores(training.examples), probed])
    top = fit_around(np.append(prior, _PRIOR_OF_PROBE), inputs, training.wrong, _C)
    return nested("probe", _fit_probe(states, quality)) | nested("top", top)


def _predict(weights: Weights, examples: Sequence[Example], options: Options) -> Floats:
    inputs = _scores(examples)
    if probe := unnested("probe", weights):
        inputs = np.column_stack([inputs, linear.predict(probe, linear.stacked(examples))])
    return linear.probabilities(unnested("top", weights), inputs)


def _fit_blend(training: TrainingSet, options: Options) -> Weights:
    rows = linear.stacked(training.examples)
    return fit_around(np.full(rows.shape[1], 1 / rows.shape[1]), rows, training.wrong, _BLEND_C)


STACK = Learner(_fit, _predict)
BLEND = Learner(_fit_blend, linear.LOGISTIC.predict)  # of scores alone, without a probe
