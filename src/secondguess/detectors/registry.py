"""The detectors' registry. Validation, the rules that run, tables and docs all follow from it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

from pydantic import ValidationError, create_model

from secondguess import access
from secondguess.errors import UserError
from secondguess.records import SIGNALS, Generation
from secondguess.settings import Settings, explain

Function = TypeVar("Function", bound=Callable[..., float])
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
    """A function of a generation, then of the signals that it names, then of keyword options."""

    function: Callable[..., float]
    title: str
    source: str
    samples: int = 0  # the fewest non-empty samples for which it is defined
    reads: int = access.WEIGHTS
    deviation: str = ""  # from its source
    fit: Fit | None = None
    background: Literal["optional", "required"] | None = None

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
        ]

    def bind(self, options: Mapping[str, Any]) -> Bound:
        """The detector with those of `options` that it has, checked against their annotations."""
        types: dict[str, Any] = {n: (p.annotation, p.default) for n, p in self.options.items()}
        own = {name: value for name, value in options.items() if name in types}
        try:
            checked = dict(create_model("Options", __base__=Settings, **types)(**own))
        except ValidationError as error:
            raise UserError(" ".join(explain(error))) from None
        inputs = [*inspect.signature(self.function).parameters.keys() - types.keys()]
        inputs.remove("generation")

        def score(generation: Generation, given: Mapping[str, Any]) -> float:
            if not generation.greedy.text or len(generation.scored_samples) < self.samples:
                return float("nan")
            if generation.access < self.reads:
                raise UserError(
                    f"{self.title} needs {access.NAMES[self.reads]}, which the endpoint did not "
                    f"give for '{generation.id}'. Leave it out. If the server has since changed, "
                    "give the model a new `revision` to request its answers again."
                )
            return float(self.function(generation, **{n: given[n] for n in inputs}, **checked))

        return score


METHODS: dict[str, Method] = {}


def register(name: str, title: str, source: str, **traits: Any) -> Callable[[Function], Function]:
    """Higher must mean more likely wrong. The docstring is the docs' formula.

    `traits` are the further fields of `Method`.
    """

    def add(function: Function) -> Function:
        METHODS[name] = Method(function, title, source, **traits)
        return function

    return add
