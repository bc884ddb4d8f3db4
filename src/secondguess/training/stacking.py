"""`stack`: a probe, and a regression on it and on other detectors' scores.

A few hundred labels cannot tell correlated scores' weights apart. So those start equal, and the
labels move them only as far as they can support. The constants were settled on the questions of
config/development.yaml.
"""

from collections.abc import Sequence

import numpy as np

from secondguess.detectors.trained import Example
from secondguess.records import Floats
from secondguess.training.lessons import (
    Learner,
    Lesson,
    Options,
    Weights,
    nested,
    part_of,
    scaled,
    scaler,
    stacked,
)
from secondguess.training.linear import fit_logistic, fit_ridges, linear, probabilities

_RIDGE = 3  # for each feature of the state
_STRENGTH = 0.01  # C, around the prior
_PRIOR_OF_SCORES, _PRIOR_OF_PROBE = 1.2, 0.6  # logits for each standard deviation


def _probe(lesson: Lesson) -> Weights:
    states = stacked(lesson.examples)
    scale = scaler(states)
    [ridge] = fit_ridges(scaled(scale, states), 1 - lesson.quality, [_RIDGE * states.shape[1]])
    return ridge | scale


def _inputs(examples: Sequence[Example], probed: Floats) -> Floats:
    return np.column_stack([np.array([example.scores for example in examples]), probed])


def _fit(lesson: Lesson, options: Options) -> Weights:
    # On its own training answers the probe would look far better than it is.
    probed = np.empty(len(lesson.examples))
    for held in lesson.parts():
        probed[held] = linear(_probe(lesson.take(~held)), stacked(lesson.take(held).examples))
    count = len(lesson.examples[0].scores)
    prior = np.array([*[_PRIOR_OF_SCORES / count] * count, _PRIOR_OF_PROBE])
    top = fit_logistic(_inputs(lesson.examples, probed), lesson.wrong, _STRENGTH, prior=prior)
    return nested("probe", _probe(lesson)) | nested("top", top)


def _predict(weights: Weights, examples: Sequence[Example], options: Options) -> Floats:
    probed = linear(part_of("probe", weights), stacked(examples))
    return probabilities(part_of("top", weights), _inputs(examples, probed))


STACK = Learner(_fit, _predict)
