"""A user's own signal is a decorated function that runs where the model is loaded.

So does a user's detector that reads `hidden_states`. Both are stored as any signal is, under a name
that says which function it is and with which options.
"""

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from inspect import Parameter
from operator import methodcaller
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from secondguess.errors import UserError, unknown
from secondguess.plugins import loading
from secondguess.plugins.functions import (
    MARK,
    Outcome,
    Plugin,
    describe_value,
    parameters_of,
    question_named,
)
from secondguess.plugins.rows import Row
from secondguess.records import Generation, OwnResult, Signal
from secondguess.signals.registry import OWN
from secondguess.signals.values import as_array, stored

if TYPE_CHECKING:
    from secondguess.signals.passes.helpers import Helpers

Function = TypeVar("Function", bound=Callable[..., Any])
Generations = Sequence[Generation]
# Of a batch of answers that are not empty, and of each one's other signals by name.
Run = Callable[["Helpers", Generations, Sequence[Mapping[str, Signal]]], list[OwnResult]]

INPUTS: dict[str, Callable[["Helpers", Generations], Any]] = {
    "answers": lambda helpers, batch: [*map(helpers.answer_of, batch)],
    "samples": lambda _, batch: [[g.answers[i].text for i in g.scored_samples] for g in batch],
    "rows": lambda _, batch: [Row(found.row) for found in batch],
    "seed": lambda helpers, _: helpers.seed,
    "model": lambda helpers, _: helpers.model,
    "tokenizer": lambda helpers, _: helpers.tokenizer,
    "ask": lambda helpers, _: helpers.ask,
    "teacher_force": lambda helpers, _: helpers.teacher_force,
}
# These are keys of a detector's entry in a study, or parameters of every detector.
_RESERVED = {"name", "method", "path", "limit", "background", "variant_of", "generation"}
_IN_FUNCTIONS: dict[tuple[str, str], "OwnSignal"] = {}  # by module and qualified name


@dataclass(frozen=True)
class Computation:
    """This is a user's function with its options set, as the model's job runs it."""

    plugin: Plugin
    run: Run
    depends_on_seed: bool
    needs: tuple[str, ...] = ()  # the signals that it reads

    @property
    def reads_rows(self) -> bool:
        return self.plugin.reads("row", "rows")


def name_of(path: str, kind: str, name: str, options: Mapping[str, Any]) -> str:
    """Return the signal's name for a user's function, by which any job can find it again."""
    try:
        parts = json.dumps(
            [path, kind, name, options], sort_keys=True, default=methodcaller("tolist")
        )
    except (AttributeError, TypeError):
        raise UserError(
            f"the options of {name} must be what a study can hold: numbers, texts and lists."
        ) from None
    return OWN + parts


def parts_of(signal_name: str) -> tuple[str, str, str, dict[str, Any]]:
    """Invert `name_of`."""
    path, kind, name, options = json.loads(signal_name.removeprefix(OWN))
    return path, kind, name, options


def computation_of(signal_name: str) -> Computation:
    path, kind, name, options = parts_of(signal_name)
    if (plugin := loading.load(path).of_kind(kind).get(name)) is None:
        raise UserError(f"{path} has lost {name} since this run began. Run the same command again.")
    found: Computation = plugin.computation(path, options)
    return found


def options_among(parameters: Sequence[Parameter], inputs: Sequence[str]) -> dict[str, Parameter]:
    """Check the parameters that name none of the `inputs`."""
    for option in parameters:
        if option.default is option.empty:
            raise UserError(
                f"{unknown('input', option.name, inputs)} An option needs a default, and a signal "
                "stands above the detector that reads it."
            )
        if option.name in _RESERVED or option.name != option.name.lower():
            raise UserError(
                f"an option cannot be called `{option.name}`. Rename it, in lower case."
            )
    return {option.name: option for option in parameters}


def checked_result(plugin: Plugin, question: str, outcome: Outcome) -> OwnResult:
    try:
        return stored(plugin, outcome)
    except UserError as error:
        raise plugin.refusal(question_named(question), outcome.line, str(error)) from None


class OwnSignal(Plugin):
    def computation(self, path: str, options: Mapping[str, Any]) -> Computation:
        from secondguess.plugins.options import checked_options

        settings = checked_options(self.options, options)

        def run(helpers: "Helpers", batch: Generations, _: object) -> list[OwnResult]:
            inputs = {name: INPUTS[name](helpers, batch) for name in self.inputs}
            questions = question_named(*(found.id for found in batch))
            values, line = self.call(questions, **inputs, **settings)
            values = as_array(values)
            is_listed = isinstance(values, list | tuple) or np.ndim(values) > 0
            if not is_listed or len(values) != len(batch):
                raise self.refusal(
                    questions,
                    line,
                    f"it returned {describe_value(values)}. Return a list with one result for each "
                    f"of the batch's answers, here {len(batch)}.",
                )
            results = []
            for found, value in zip(batch, values, strict=True):
                if helpers.holds_whole_states(value):
                    detail = "it returned every token's states. Reduce them there, as by a mean."
                    raise self.refusal(question_named(found.id), line, detail)
                results.append(checked_result(self, found.id, Outcome(value, line)))
            return results

        return Computation(self, run, self.reads("samples", "seed"))


def signal(function: Function) -> Function:
    """Make a function a signal, which a detector then reads by its name.

    It runs where the model is loaded, on a batch of answers, and returns a small result for each.
    Its parameters name what it needs: `answers`, `samples`, `rows`, `seed`, `model`, `tokenizer`,
    `ask` or `teacher_force`. Those with a default are options.

    >>> @signal
    ... def second_try(answers, ask):
    ...     return [reply.text for reply in ask([a.follow_up("Are you sure?") for a in answers])]
    """
    parameters = parameters_of(function, "signal")
    inputs = tuple(name for name in parameters if name in INPUTS)
    options = options_among([p for p in parameters.values() if p.name not in inputs], [*INPUTS])
    plugin = OwnSignal("signal", function, function.__name__, inputs, options)
    setattr(function, MARK, plugin)
    if "<locals>" in function.__qualname__:
        _IN_FUNCTIONS[function.__module__, function.__qualname__] = plugin
    return function


def signal_named(name: str, reader: Callable[..., Any]) -> OwnSignal | None:
    """Return the signal that a name means where `reader` is defined, if it means one."""
    scope = getattr(reader, "__qualname__", "").rpartition(".")[0]
    seen = getattr(inspect.unwrap(reader), "__globals__", {}).get(name)
    found = _IN_FUNCTIONS.get((reader.__module__, f"{scope}.{name}")) or getattr(seen, MARK, None)
    return found if isinstance(found, OwnSignal) else None
