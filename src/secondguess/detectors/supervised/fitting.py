"""All trained detectors are fitted, cross-fitted, saved and loaded in the same way."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from secondguess.config.specs import DetectorSpec
from secondguess.detectors.catalog import scorer_of
from secondguess.detectors.first_stack import stored_method
from secondguess.detectors.supervised import distances, factoscope, linear, networks, stacking, tad
from secondguess.detectors.supervised.own import own_learner
from secondguess.detectors.supervised.training_set import Learner, TrainingSet
from secondguess.detectors.supervised.weights import Weights
from secondguess.detectors.trained import Example
from secondguess.errors import UserError
from secondguess.evaluation.folds import FOLDS
from secondguess.records import Capability, Floats, Generation, Ints
from secondguess.storage import store

FEWEST = 5  # questions of each kind: a learner's inner folds need one each

LEARNERS: dict[str, Learner] = {
    "logistic": linear.LOGISTIC,
    "searched": linear.SEARCHED,
    "saplma": networks.SAPLMA,
    "mind": networks.MIND,
    "sheeps": networks.SHEEPS,
    "uhead": networks.UHEAD,
    "factoscope": factoscope.FACTOSCOPE,
    "satmd": distances.SATMD,
    "tad": tad.TAD,
    "stack": stacking.STACK,
    "blend": stacking.BLEND,
}


@dataclass(frozen=True)
class Array:
    name: str
    values: Floats


@dataclass(frozen=True)
class Trained:
    """A file holds one of these as a Parquet row, so opening it runs no code."""

    method: str
    of_claims: bool
    options: str  # JSON, with the defaults filled in
    model: str
    revision: str  # a commit of the Hub, or the digest of a folder
    dataset: str
    label: str
    weights: list[Array]


def is_usable(example: Example | None) -> TypeGuard[Example]:
    return example is not None and all(
        np.isfinite(x).all() for x in (example.values, example.scores)
    )


class Estimator:
    """An estimator fits and applies one trained detector. Its caller keeps the weights."""

    def __init__(self, spec: DetectorSpec, seed: int = 0, device: str = "cpu") -> None:
        method = scorer_of(spec).method
        self.spec, self.settings = spec, method.settings(spec.options)
        self._describe = method.prepare(spec.options)
        self._is_own = method.plugin is not None
        self._learner = (
            own_learner(method.plugin, self.settings)
            if self._is_own
            else LEARNERS[str(method.learner)]
        )
        self._options = self.settings | {"seed": seed, "device": device}

    def examples(self, generation: Generation, signals: Mapping[str, Any]) -> list[Example | None]:
        """Return one example for the answer, or one for each claim."""
        count = len(generation.claims) if self.spec.level == "claim" else 1
        found = self._describe(generation, signals)
        return found if found and isinstance(found, list) else [None] * count

    def fit(self, training: TrainingSet) -> Weights:
        right, wrong = (
            len({*training.questions[training.wrong == kind]}) for kind in (False, True)
        )
        if min(right, wrong) < FEWEST:
            what = "claims" if self.spec.level == "claim" else "answers"
            raise UserError(
                f"it has right {what} to {right} questions and wrong ones to {wrong} to learn "
                f"from, and needs {FEWEST} of each beside the fifth that it scores. Add "
                "questions, change the first label or its `threshold`, or leave the detector out."
            )
        return self._learner.fit(training, self._options)

    def predict(self, weights: Weights, examples: Sequence[Example | None]) -> Floats:
        """Score the examples. An empty answer, or one with overflowed states, gets NaN."""
        scores, usable = np.full(len(examples), np.nan), [*map(is_usable, examples)]
        if kept := [*filter(is_usable, examples)]:
            scores[usable] = self._learner.predict(weights, kept, self._options)
        return scores

    def cross_fit(
        self, training: TrainingSet, examples: Sequence[Example | None], questions: Ints
    ) -> Floats:
        """Score each example with a fit that saw nothing of its question."""
        scores = np.empty(len(examples))
        for fold in range(FOLDS):
            weights = self.fit(training.take(training.questions % FOLDS != fold))
            held = np.flatnonzero(questions % FOLDS == fold).tolist()
            scores[held] = self.predict(weights, [examples[index] for index in held])
        return scores

    def save(self, path: store.File, weights: Weights, **origin: str) -> None:
        arrays = [Array(name, np.asarray(values)) for name, values in weights.items()]
        # A user's defaults need not be JSON, and their signals go by the options that were given.
        options = json.dumps(self.spec.options if self._is_own else self.settings)
        method = self.spec.method
        found = Trained(method, self.spec.level == "claim", options, **origin, weights=arrays)
        store.write_records(path, [found])


def load(
    path: store.File, spec: DetectorSpec, model: str, revision: str, device: str = "cpu"
) -> tuple[Estimator, Weights]:
    """Load a detector with the options that it was trained with, or refuse another model's."""
    remedy = "Name a file from a study's results/NAME/detectors/."
    if not Path(path).is_file() or "weights" not in store.read_table(path).column_names:
        raise UserError(f"{path} is no trained detector. {remedy}")
    [found] = store.read_records(Trained, [path])
    method = found.method if spec.path else stored_method(found.method, found.options)
    if (method, found.of_claims) != (spec.method, spec.level == "claim"):
        what = "claims" if found.of_claims else "whole answers"
        raise UserError(f"{path} holds `{method}` for {what}. List it as that.")
    if found.revision != revision and scorer_of(spec).method.reads > Capability.TEXT:
        then, now = (
            "+".join(part[:12] for part in whole.split("+")) for whole in (found.revision, revision)
        )
        raise UserError(
            f"{path} was trained on the states of {found.model} (revision {then}), "
            f"and means nothing for {model} ({now or 'unknown'}). Use that model and "
            "`revision`, or train the detector for this one."
        )
    estimator = Estimator(
        spec.model_copy(update={"options": json.loads(found.options)}), device=device
    )
    return estimator, {array.name: array.values for array in found.weights}
