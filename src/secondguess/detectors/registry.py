"""Validation, the rules that run, tables and docs all follow from the detectors' registry."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, TypeVar

from secondguess.errors import UserError
from secondguess.plugins.functions import Plugin
from secondguess.plugins.options import checked_options
from secondguess.records import NO_ATTENTION, Capability, Generation, describe_capability
from secondguess.signals.registry import SIGNALS

Function = TypeVar("Function", bound=Callable[..., Any])
# Takes a generation, and by name its signals and whatever was fitted for it.
Bound = Callable[[Generation, Mapping[str, Any]], float]
QUESTION_PARTS = {"context": "passages", "choices": "options"}


def _signals_of(function: Callable[..., object]) -> tuple[str, ...]:
    parameters = inspect.signature(function).parameters.values()
    return tuple(p.name for p in parameters if p.name in SIGNALS and p.kind is not p.KEYWORD_ONLY)


@dataclass(frozen=True)
class Fit:
    """A fit says how a detector learns from unlabelled answers.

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
    """A method's function takes a generation, the signals that it names, and keyword options.

    It returns a score, or one for each of the generation's claims. A trained detector's function
    returns the examples that its `learner` reads instead.
    """

    function: Callable[..., Any]
    title: str
    source: str
    samples: int = 0  # the fewest non-empty samples for which it is defined
    reads: int = Capability.WEIGHTS
    deviation: str = ""  # from its source
    fit: Fit | None = None
    background: Literal["optional", "required"] | None = None
    learner: str | None = None  # one of `supervised.fitting.LEARNERS`
    parts: tuple[str, ...] = ()  # of `Features`
    watches: bool = False  # whether it reads the attention weights in `Inspection`
    question_part: Literal["context", "choices"] | None = None  # that every dataset must have
    in_papers: bool = True  # whether `papers` stands for it: the AIC paper's and the tutorial's
    # Whether it can score a sample in the answer's place. It then reads no `steps` and no states.
    scores_samples: bool = False
    plugin: Plugin | None = None  # if it is a user's own
    # From its options to the names of the user's signals, by the keywords that it gets them under.
    own_signals: Callable[[Mapping[str, Any]], dict[str, str]] | None = None

    @property
    def reads_attention(self) -> bool:
        return self.watches or not {"lookback", "near", "lags"}.isdisjoint(self.parts)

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
        roles = dict.fromkeys(SIGNALS[signal].role for signal in self.signals)
        return [
            describe_capability(self.reads),
            *([QUESTION_PARTS[self.question_part]] if self.question_part else []),
            *(["samples"] if self.samples else []),
            *("a further pass" if role == "generator" else f"helpers.{role}" for role in roles),
            *(["other questions"] if self.fit else []),
            *(["labels"] if self.learner else []),
        ]

    def settings(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Return all options: those given, checked against their annotations, or the defaults."""
        return checked_options(self.options, options)

    def prepare(self, options: Mapping[str, Any]) -> Callable[[Generation, Mapping[str, Any]], Any]:
        """Return the function with its options set. It gives None where it is undefined."""
        checked = self.settings(options)
        named = inspect.signature(self.function).parameters.keys() - {"generation", *checked}
        inputs = {name: name for name in named}
        inputs |= self.own_signals(options) if self.own_signals else {}

        def call(generation: Generation, given: Mapping[str, Any]) -> Any:
            if not generation.greedy.text or len(generation.scored_samples) < self.samples:
                return None
            is_logged = generation.access == Capability.LOGPROBS and self.reads > Capability.TEXT
            if is_logged and all(map(math.isnan, generation.greedy.logprobs)):
                return None  # This row of a log has no log-probabilities, though others have.
            if generation.access < self.reads:
                raise UserError(
                    f"{self.title} needs {describe_capability(self.reads)}, which the endpoint "
                    f"or the log did not give for '{generation.id}'. Leave it out. If the server "
                    "has since changed, give the model a new `revision` to ask it again."
                )
            if self.watches and not given["inspection"].diagonal.size:
                raise UserError(NO_ATTENTION)
            read = {keyword: given[name] for keyword, name in inputs.items()}
            return self.function(generation, **read, **checked)

        return call

    def bind(self, options: Mapping[str, Any]) -> Bound:
        call = self.prepare(options)
        return lambda *read: math.nan if (score := call(*read)) is None else float(score)


METHODS: dict[str, Method] = {}
TRAINED: dict[str, Method] = {}  # apart, since `all` must work without labels
CLAIM_METHODS: dict[str, Method] = {}


def register(name: str, title: str, source: str, **traits: Any) -> Callable[[Function], Function]:
    """Register a detector, for which higher must mean more likely wrong.

    Its docstring is the docs' formula. `traits` are the further fields of `Method`.
    """

    def add(function: Function) -> Function:
        method = Method(function, title, source, **traits)
        (TRAINED if method.learner else METHODS)[name] = method
        return function

    return add


def for_claims(name: str, **changes: Any) -> Callable[[Function], Function]:
    """Register the claim-level form of a detector, which keeps its other fields but `changes`."""

    def add(function: Function) -> Function:
        CLAIM_METHODS[name] = replace((METHODS | TRAINED)[name], function=function, **changes)
        return function

    return add
