"""Fit a user's scikit-learn estimator.

An estimator could be saved only as a pickle. So its weights are its training set and its seed, from
which it is fitted again where it is used.
"""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from secondguess.detectors.supervised.training_set import Learner, Options, TrainingSet
from secondguess.detectors.supervised.weights import Weights
from secondguess.detectors.trained import Example
from secondguess.errors import UserError
from secondguess.records import Floats

if TYPE_CHECKING:
    from secondguess.detectors.plugins import OwnDetector


@dataclass(frozen=True, kw_only=True)
class OwnExample(Example):
    question: str  # as messages name it
    line: int  # that returned it


class _OwnLearner:
    def __init__(self, plugin: "OwnDetector", settings: Mapping[str, Any]) -> None:
        self._plugin = plugin
        self._settings = {name: settings[name] for name in plugin.estimator_options}
        self._last: tuple[Weights, Any] | None = None  # with the estimator that was fitted on them

    def _stacked(self, examples: Sequence[Any], width: int) -> Floats:
        for example in examples:
            if len(example.values) != width:
                raise self._plugin.refusal(
                    example.question,
                    example.line,
                    f"it returned {len(example.values)} features, and {width} for another "
                    "question. Return equally many for all.",
                )
        return np.stack([example.values for example in examples])

    def fit(self, training: TrainingSet, options: Options) -> Weights:
        return {
            "features": self._stacked(training.examples, len(training.examples[0].values)),
            "wrong": training.wrong.astype(np.float64),
            "quality": training.quality,
            "seed": np.array([options["seed"]]),
        }

    def _fitted(self, weights: Weights) -> Any:
        from sklearn.base import clone, is_regressor

        made = self._plugin.estimator
        estimator = clone(made(**self._settings) if inspect.isfunction(made) else made, safe=False)
        is_regression = hasattr(estimator, "__sklearn_tags__") and is_regressor(estimator)
        if hasattr(estimator, "get_params"):
            unset = (name for name, value in estimator.get_params().items() if value is None)
            seeded = (name for name in unset if name.rpartition("__")[2] == "random_state")
            estimator.set_params(**dict.fromkeys(seeded, int(weights["seed"][0]) % 2**32))
        target = 1 - weights["quality"] if is_regression else weights["wrong"].astype(int)
        estimator.fit(weights["features"].copy(), target)
        return estimator

    def predict(self, weights: Weights, examples: Sequence[Example], options: Options) -> Floats:
        features = self._stacked(examples, weights["features"].shape[1])
        if self._last is None or self._last[0] is not weights:
            try:
                self._last = weights, self._fitted(weights)
            except Exception as error:
                questions = f"its training set of {len(weights['wrong'])} answers"
                raise self._plugin.failure(questions, error) from error
        try:
            return self._scores(self._last[1], features, "several questions at once")
        except UserError:
            for row, example in zip(features, examples, strict=True):  # to find the question
                self._scores(self._last[1], row[None], getattr(example, "question", ""))
            raise

    def _scores(self, estimator: Any, features: Floats, questions: str) -> Floats:
        try:
            if hasattr(estimator, "predict_proba"):
                found = np.asarray(estimator.predict_proba(features.copy()))[:, 1]
            elif hasattr(estimator, "decision_function"):
                found = estimator.decision_function(features.copy())
            else:
                found = estimator.predict(features.copy())
            scores = np.asarray(found, dtype=np.float64)
        except Exception as error:
            raise self._plugin.failure(questions, error) from error
        if scores.shape != (len(features),):
            fault = f"an array of shape {scores.shape} for {len(features)} answers"
        elif np.isnan(scores).any():
            fault = "NaN"
        else:
            return scores
        detail = f"its estimator returned {fault}. It must give one number for each answer."
        raise self._plugin.refusal(questions, self._plugin.code.co_firstlineno, detail)


def own_learner(plugin: Any, settings: Mapping[str, Any]) -> Learner:
    learner = _OwnLearner(plugin, settings)
    return Learner(learner.fit, learner.predict)
