"""The detectors' registry. Validation, the rules that run, tables and docs all follow from it."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

from pydantic import ValidationError, create_model

from secondguess import access
from secondguess.errors import UserError
from secondguess.records import SIGNALS, Generation
from secondguess.settings import Settings, explain

Function = TypeVar("Function", bound=Callable[..., Any])
# Takes a generation, and by name its signals and whatever was fitted for it.
Bound = Callable[[Generation, Mapping[str, Any]], float]


def _signals_of(function: Callable[..., object]) -> tuple[str, ...]:
    return tuple(name for name in inspect.signature(function).parameters if name in SIGNALS)


@dataclass(frozen=True)
class Fit:
    """How a detector learns from unlabelled answers.

    Its parameter `fitted` gets what `train` makes of the dataset's other questions, and
    `background` the same for other datasets. Either is None if there is too little to learn from.
    """

    feature: Callable[..., Any]  # of a generation, then of the signals that it names
    train: Callable[[Sequence[Sequence[Any]]], Any]  # of the features, dataset by dataset

    @cached_property
    def signals(self) -> tuple[str, ...]:
        return _signals_of(self.feature)


@dataclass(frozen=True)
class Method:
    """A function of a generation, then of the signals that it names, then of keyword options.

    It gives a score, or one for each of the generation's claims. That of a trained detector gives
    what its `learner` reads in their place.
    """

    function: Callable[..., Any]
    title: str
    source: str
    samples: int = 0  # the fewest non-empty samples for which it is defined
    reads: int = access.WEIGHTS
    deviation: str = ""  # from its source
    fit: Fit | None = None
    background: Literal["optional", "required"] | None = None
    learner: str | None = None  # one of `training.LEARNERS`
    parts: tuple[str, ...] = ()  # of `Features`

    @cached_property
    def signals(self) -> tuple[str, ...]:
        return _signals_of(self.function)

    @cached_property
    def options(self) -> dict[str, inspect.Parameter]:
        parameters = inspect.signature(self.function).parameters
        return {name: p for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY}

    @property
    def formula(self) -> str:
        return " ".join((inspect.getdoc(self.function) or "").split())

    @property
    def needs(self) -> list[str]:
        roles = dict.fromkeys(SIGNALS[signal][1] for signal in self.signals)
        return [
            access.NAMES[self.reads],
            *["samples"] * bool(self.samples),
            *("a further pass" if role == "generator" else f"helpers.{role}" for role in roles),
            *["other questions"] * bool(self.fit),
            *["labels"] * bool(self.learner),
        ]

    def settings(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """All of its options: those given, checked against their annotations, or the defaults."""
        types: dict[str, Any] = {n: (p.annotation, p.default) for n, p in self.options.items()}
        own = {name: value for name, value in options.items() if name in types}
        try:
            return dict(create_model("Options", __base__=Settings, **types)(**own))
        except ValidationError as error:
            raise UserError(" ".join(explain(error))) from None

    def prepare(self, options: Mapping[str, Any]) -> Callable[[Generation, Mapping[str, Any]], Any]:
        """The function with its options. It gives None where it is undefined."""
        checked = self.settings(options)
        inputs = inspect.signature(self.function).parameters.keys() - {"generation", *checked}

        def call(generation: Generation, given: Mapping[str, Any]) -> Any:
            if not generation.greedy.text or len(generation.scored_samples) < self.samples:
                return None
            if generation.access < self.reads:
                raise UserError(
                    f"{self.title} needs {access.NAMES[self.reads]}, which the endpoint did not "
                    f"give for '{generation.id}'. Leave it out. If the server has since changed, "
                    "give the model a new `revision` to request its answers again."
                )
            return self.function(generation, **{n: given[n] for n in inputs}, **checked)

        return call

    def bind(self, options: Mapping[str, Any]) -> Bound:
        call = self.prepare(options)
        return lambda *read: math.nan if (score := call(*read)) is None else float(score)


METHODS: dict[str, Method] = {}
TRAINED: dict[str, Method] = {}  # apart, since `all` must work without labels
CLAIM_METHODS: dict[str, Method] = {}


def register(
    name: str, title: str, source: str, among: dict[str, Method] = METHODS, **traits: Any
) -> Callable[[Function], Function]:
    """Higher must mean more likely wrong. The docstring is the docs' formula.

    `traits` are the further fields of `Method`.
    """

    def add(function: Function) -> Function:
        among[name] = Method(function, title, source, **traits)
        return function

    return add
