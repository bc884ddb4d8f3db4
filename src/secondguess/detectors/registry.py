"""The detectors' registry. Validation, the rules that run, tables and docs all follow from it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from pydantic import ValidationError, create_model

from secondguess.config import Settings, explain
from secondguess.errors import UserError
from secondguess.records import SIGNALS, Generation, Signal

Function = TypeVar("Function", bound=Callable[..., float])


@dataclass(frozen=True)
class Method:
    """A function of a generation, then of the signals that it names, then of keyword options."""

    function: Callable[..., float]
    title: str
    source: str
    samples: int  # the fewest non-empty samples for which it is defined

    @cached_property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.function).parameters

    @cached_property
    def signals(self) -> tuple[str, ...]:
        return tuple(name for name in self._parameters if name in SIGNALS)

    @cached_property
    def options(self) -> dict[str, inspect.Parameter]:
        return {name: p for name, p in self._parameters.items() if p.kind is p.KEYWORD_ONLY}

    def bind(
        self, options: Mapping[str, Any]
    ) -> Callable[[Generation, Mapping[str, Signal]], float]:
        """The detector with those of `options` that it has, checked against their annotations."""
        types: dict[str, Any] = {n: (p.annotation, p.default) for n, p in self.options.items()}
        own = {name: value for name, value in options.items() if name in types}
        try:
            checked = dict(create_model("Options", __base__=Settings, **types)(**own))
        except ValidationError as error:
            raise UserError(" ".join(explain(error))) from None

        def score(generation: Generation, signals: Mapping[str, Signal]) -> float:
            if not generation.greedy.text or len(generation.scored_samples) < self.samples:
                return float("nan")
            needed = {name: signals[name] for name in self.signals}
            return float(self.function(generation, **needed, **checked))

        return score


METHODS: dict[str, Method] = {}


def register(
    name: str, title: str, source: str, samples: int = 0
) -> Callable[[Function], Function]:
    """Higher must mean more likely wrong. The docstring's first paragraph is the docs' formula."""

    def add(function: Function) -> Function:
        METHODS[name] = Method(function, title, source, samples)
        return function

    return add
