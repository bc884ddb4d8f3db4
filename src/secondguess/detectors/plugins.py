"""A user's own detector is a decorated function in their file or program."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from inspect import Parameter
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeVar, overload

import numpy as np

from secondguess.detectors.inputs import INPUTS, STATES
from secondguess.detectors.probability import over_samples_with_logprobs
from secondguess.detectors.registry import METHODS, Method
from secondguess.detectors.supervised.own import OwnExample
from secondguess.errors import UserError
from secondguess.plugins import loading
from secondguess.plugins.functions import (
    MARK,
    Outcome,
    Plugin,
    as_scalar,
    describe_value,
    parameters_of,
    plain_name,
    question_named,
)
from secondguess.plugins.options import checked_options
from secondguess.records import Capability, Generation, OwnResult
from secondguess.signals.plugins import (
    Computation,
    checked_result,
    name_of,
    options_among,
    signal_named,
)
from secondguess.signals.registry import OWN
from secondguess.signals.values import as_array, has_nan, restored

if TYPE_CHECKING:
    from secondguess.signals.passes.helpers import Helpers

Function = TypeVar("Function", bound=Callable[..., Any])
_RESULT = OWN  # where a detector that ran in the model's job finds what it returned there


@dataclass(eq=False)
class OwnDetector(Plugin):
    estimator: Any = None  # of scikit-learn, or a function of options that makes one
    estimator_options: Mapping[str, Parameter] = field(default_factory=dict)
    _methods: dict[str, Method] = field(default_factory=dict)

    @property
    def stored_form(self) -> str:
        return "" if self.estimator is None else "-features"

    @property
    def read_options(self) -> dict[str, Parameter]:
        """These are its own options and its signals'."""
        return _joined(self.options, *(signal.options for signal in self.signals.values()))

    @property
    def _built_in_signals(self) -> list[str]:
        return [*dict.fromkeys(filter(None, (INPUTS[name].signal for name in self.inputs)))]

    @property
    def _samples(self) -> int:
        return int(self.reads("samples") or any(INPUTS[name].sampled for name in self.inputs))

    def _signal_names(self, path: str, options: Mapping[str, Any]) -> dict[str, str]:
        """Return its signals' names, by the keywords under which `_evaluate` gets them."""
        return {
            OWN + name: name_of(path, "signal", name, _among(options, signal.options))
            for name, signal in self.signals.items()
        }

    def _stored_names(self, path: str, options: Mapping[str, Any]) -> dict[str, str]:
        names = self._signal_names(path, options)
        if STATES in self.inputs:
            read = _among(options, self.read_options)
            names[_RESULT] = name_of(path, "detector", self.name, read)
        return names

    def _evaluate(self, generation: Generation, given: Mapping[str, Any]) -> Outcome:
        """Call the function, unless one of its signals has no value, and check what it returns."""
        question, values = question_named(generation.id), {}
        for name, signal in self.signals.items():
            if (value := restored(signal, given[OWN + name]).value) is None:
                return Outcome(None, 0)
            values[name] = value
        for name, wanted in ((name, INPUTS[name]) for name in self.inputs):
            read = given[STATES] if name == STATES else given.get(wanted.signal or "")
            values[name] = wanted.get(generation, *([] if read is None else [read]))
        value, line = self.call(question, **values, **_among(given, self.options))
        if value is None:
            return Outcome(None, line)
        if self.estimator is not None:
            return Outcome(self._features(question, value, line), line)
        if not isinstance(number := as_scalar(value), Real):
            remedy = "Return one float, or None where it has no score."
            raise self.refusal(question, line, f"it returned {describe_value(value)}. {remedy}")
        return Outcome(float(number), line)

    def _features(self, question: str, value: Any, line: int) -> Any:
        try:
            features = np.atleast_1d(as_array(value))
        except (TypeError, ValueError):  # The parts have different lengths.
            features = np.empty(0)
        if features.ndim != 1 or not features.size or features.dtype.kind not in "biuf":
            remedy = "Return one flat array of numbers for the estimator, or None."
            raise self.refusal(question, line, f"it returned {describe_value(value)}. {remedy}")
        return features if features.dtype == np.float32 else features.astype(np.float64)

    def _score(self, generation: Generation, /, **given: Any) -> Any:
        question = question_named(generation.id)
        for name, signal in self.signals.items():
            if has_nan((found := restored(signal, given[OWN + name])).value):
                signal.warn_of_nan(question, found.line, "its detectors get that as it is.")
        is_stored = STATES in self.inputs
        value, line = (
            restored(self, given[_RESULT]) if is_stored else self._evaluate(generation, given)
        )
        is_trained = self.estimator is not None
        if has_nan(value) or (is_trained and value is not None and np.isinf(value).any()):
            effect = "that answer has no score, and ranks as the most doubtful."
            self.warn_of_nan(question, line, effect)
        if value is None:
            return None if is_trained else math.nan
        return [OwnExample(value, question=question, line=line)] if is_trained else value

    def computation(self, path: str, options: Mapping[str, Any]) -> Computation:
        """Return what runs in the model's job, for a detector that reads `hidden_states`."""
        settings, own = checked_options(self.options, options), self._signal_names(path, options)

        def run(
            helpers: "Helpers", batch: Sequence[Generation], signals: Sequence[Mapping[str, Any]]
        ) -> list[OwnResult]:
            readings, results = helpers.teacher_force([*map(helpers.answer_of, batch)]), []
            for found, read in zip(batch, signals, strict=True):
                reading, outcome = readings.pop(0), Outcome(None, 0)
                if len(found.scored_samples) >= self._samples:
                    given = {keyword: read[name] for keyword, name in own.items()}
                    given |= {**read, **settings, STATES: reading.hidden_states}
                    outcome = self._evaluate(found, given)
                results.append(checked_result(self, found.id, outcome))
            return results

        is_random = bool(self._samples) or self.reads("seed")
        return Computation(self, run, is_random, (*self._built_in_signals, *own.values()))

    def method(self, path: str) -> Method:
        """Return it as the registry has built-in detectors. `path` is how the study finds it."""
        if path not in self._methods:
            self._methods[path] = self._method(path)
        return self._methods[path]

    def _method(self, path: str) -> Method:
        def score(generation: Generation, /, **given: Any) -> Any:
            return self._score(generation, **given)

        # The registry reads a method's built-in signals and its options from its signature.
        names = "generation", *self._built_in_signals
        options = _joined(self.read_options, self.estimator_options).values()
        score.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
            [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in names]
            + [option.replace(kind=option.KEYWORD_ONLY) for option in options]
        )
        score.__doc__ = self.function.__doc__
        inputs, is_trained = [INPUTS[name] for name in self.inputs], self.estimator is not None
        scoring: Callable[..., Any] = score
        if "sample_logprobs" in self.inputs:
            # All of its inputs then lack the same samples, so that they stay aligned.
            scoring = over_samples_with_logprobs(1)(score)
        reads = max((wanted.reads for wanted in inputs), default=Capability.TEXT)
        is_general = all(wanted.of_any_answer for wanted in inputs)
        return Method(
            *(scoring, self.title, "your own", self._samples),
            reads=Capability.WEIGHTS if self.signals else reads,
            learner="own" if is_trained else None,
            scores_samples=is_general and not self.signals and not is_trained,
            plugin=self,
            own_signals=partial(self._stored_names, path),
        )


def _among(values: Mapping[str, Any], names: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in names}


def _joined(*groups: Mapping[str, Parameter]) -> dict[str, Parameter]:
    """A detector, its signals and its estimator share one entry, so a name is one option."""
    joined: dict[str, Parameter] = {}
    for name, option in (item for group in groups for item in group.items()):
        first = joined.setdefault(name, option)
        if repr(first.default) != repr(option.default):
            raise UserError(
                f"the option `{name}` has the defaults {first.default!r} and {option.default!r} in "
                "one detector, its signals or its estimator. Make them equal, or rename one."
            )
    return joined


def _estimator_options(estimator: Any) -> dict[str, Parameter]:
    if inspect.isfunction(estimator):
        return options_among([*parameters_of(estimator, "detector").values()], [])
    if estimator is not None and (isinstance(estimator, type) or not hasattr(estimator, "fit")):
        raise UserError(
            "`estimator` is one of scikit-learn's, such as `LogisticRegression()`, or a function "
            "that returns one."
        )
    return {}


@overload
def detector(function: Function, /) -> Function: ...
@overload
def detector(
    *, title: str | None = None, estimator: Any = None
) -> Callable[[Function], Function]: ...
def detector(function: Any = None, /, *, title: str | None = None, estimator: Any = None) -> Any:
    """Make a function a detector. Higher must mean more likely wrong.

    Its parameters name what it reads, such as `answer`, `logprobs`, `hidden_states` or a signal of
    your own. Those with a default are options, which a study may set. `title` is its name in
    tables. With a scikit-learn `estimator`, it returns the features from which that learns.

    >>> @detector
    ... def dissent(answer, samples):
    ...     return sum(sample != answer for sample in samples) / len(samples)
    >>> dissent("Lima", ["Lima", "Cusco"])
    0.5
    """
    if function is None:
        return partial(detector, title=title, estimator=estimator)
    parameters = parameters_of(function, "detector").values()
    name = plain_name(function.__name__)
    # Only the papers' names are taken, so that a new built-in detector breaks nobody's file.
    built_in = METHODS.get(name.removesuffix("-line").removesuffix("-aic"))
    if name == "all" or (built_in and built_in.in_papers):
        raise UserError(f"`{name}` is a built-in detector. Give the function another name.")
    required = [p.name for p in parameters if p.default is p.empty]
    signals = {own: found for own in required if (found := signal_named(own, function))}
    inputs = tuple(
        p.name
        for p in parameters
        if p.name in INPUTS.keys() - signals.keys()
        and (p.name in required or not INPUTS[p.name].yields_to_options)
    )
    others = [p for p in parameters if p.name not in (*inputs, *signals)]
    plugin = OwnDetector(
        *("detector", function, title or name, inputs, options_among(others, [*INPUTS]), signals),
        estimator=estimator,
        estimator_options=_estimator_options(estimator),
    )
    _joined(plugin.read_options, plugin.estimator_options)
    setattr(function, MARK, plugin)
    return function


def remember(function: Callable[..., Any]) -> dict[str, str]:
    """Register a function of the running program, and return its entry for a study."""
    plugin = getattr(function if hasattr(function, MARK) else detector(function), MARK)
    if not isinstance(plugin, OwnDetector):
        raise UserError(f"detectors: {plugin.title} is a {plugin.kind}. List only detectors.")
    return {"name": plugin.name, "path": loading.remember(plugin)}


def load(path: str) -> Mapping[str, Method]:
    return {name: one.method(path) for name, one in loading.load(path).of_kind("detector").items()}
