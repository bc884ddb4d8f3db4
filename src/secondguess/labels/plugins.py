"""A user's own label is a decorated function in their file."""

from collections.abc import Callable
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeVar

from secondguess.errors import UserError, unknown
from secondguess.labels.registry import OWN
from secondguess.plugins import loading
from secondguess.plugins.functions import (
    MARK,
    Plugin,
    as_scalar,
    describe_value,
    parameters_of,
    question_named,
)
from secondguess.plugins.rows import Row

if TYPE_CHECKING:  # `--help` reads this module, and must not wait for NumPy.
    from secondguess.records import Question

Function = TypeVar("Function", bound=Callable[..., Any])

# Each is a function of the question, the answer's text and its final answer.
INPUTS: dict[str, Callable[["Question", str, str], Any]] = {
    "question": lambda question, *_: question.asked,
    "answer": lambda _, text, final: text,
    "final_answer": lambda _, text, final: final,
    "references": lambda question, *_: [*question.references],
    "context": lambda question, *_: question.context,
    "choices": lambda question, *_: [*question.choices],
    "id": lambda question, *_: question.id,
    "row": lambda question, *_: Row(question.row),
}


class OwnLabel(Plugin):
    def quality(self, question: "Question", text: str, final: str) -> float | None:
        inputs = {name: INPUTS[name](question, text, final) for name in self.inputs}
        value, line = self.call(place := question_named(question.id), **inputs)
        if value is None:
            return None
        if isinstance(number := as_scalar(value), Real) and 0 <= float(number) <= 1:
            return float(number)
        shown = "NaN" if isinstance(number, float) and number != number else describe_value(number)
        raise self.refusal(
            place,
            line,
            f"it returned {shown}. Return True, False or a quality between 0 and 1, or None to "
            "leave the answer without a label.",
        )


def label(function: Function) -> Function:
    """Make a function a label. It returns an answer's quality, from 0 for wrong to 1 for right.

    Its parameters name what it reads, such as `question`, `answer`, `references`, `context` or
    `row`. With None, the answer has no label.

    >>> @label
    ... def same_start(answer, references):
    ...     return any(answer[:4] == reference[:4] for reference in references)
    >>> same_start("Limassol", ["Lima"])
    True
    """
    parameters = parameters_of(function, "label")
    for name, parameter in parameters.items():
        if name not in INPUTS and parameter.default is parameter.empty:
            raise UserError(unknown("input", name, INPUTS))
    inputs = tuple(name for name in parameters if name in INPUTS)
    setattr(function, MARK, OwnLabel("label", function, function.__name__, inputs))
    return function


def find_label(kind: str, path: str) -> OwnLabel:
    """Find the function of a study's entry, by its `kind` and its `path`."""
    name = kind.removeprefix(OWN)
    try:
        labels: dict[str, OwnLabel] = loading.load(path).of_kind("label")
        if name not in labels:
            raise UserError(f"in {path}: {unknown('label', name, labels)}")
    except UserError as error:
        raise UserError(f"labels: {name}: {error}") from error.__cause__
    return labels[name]
