"""Call a user's function, and say where in their file and at which question it went wrong."""

import dis
import inspect
import logging
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from inspect import Parameter
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

from secondguess.errors import UserError, first_line

log = logging.getLogger(__name__)

MARK = "__secondguess__"  # the attribute in which a decorated function keeps its `Plugin`
INSTALL = "Install it. Under conda, list it in the study's `packages`."
_MOST_WARNINGS = 3


def plain_name(name: str) -> str:
    return name.lower().replace("_", "-")


def describe_error(error: BaseException, file: str, line: int | None = None) -> str:
    """Describe an error at the last line of `file` that it passed through, or else at `line`."""
    frames = traceback.extract_tb(error.__traceback__)
    line = next((frame.lineno for frame in reversed(frames) if frame.filename == file), line)
    place = f"{Path(file).name}, line {line}" if line else Path(file).name
    beside = [frame for frame in frames if Path(frame.filename).parent == Path(file).parent]
    if beside and beside[-1].filename != file and beside[-1].filename.endswith(".py"):
        place += f", and from there {Path(beside[-1].filename).name}, line {beside[-1].lineno}"
    kind = "" if isinstance(error, UserError) else f"{type(error).__name__}: "
    remedy = f". {INSTALL}" if isinstance(error, ModuleNotFoundError) else ""
    return f"{place}: {kind}{first_line(error)}{remedy}"


def describe_value(value: Any) -> str:
    if shape := getattr(value, "shape", None):
        return f"an array of shape {tuple(shape)}"
    if isinstance(value, list | tuple | dict):
        return f"a {type(value).__name__} of length {len(value)}"
    return repr(value)[:60]


def as_scalar(value: Any) -> Any:
    """Turn NumPy's and torch's single numbers into Python's, and leave all else as it is."""
    return value.item() if getattr(value, "shape", None) == () else value


class Outcome(NamedTuple):
    value: Any
    line: int  # that returned it


@dataclass(eq=False)
class Plugin:
    """A plugin is a decorated function. Its parameters name its inputs, signals and options."""

    kind: str  # detector, signal or label
    function: Callable[..., Any]
    title: str
    inputs: tuple[str, ...] = ()
    options: Mapping[str, Parameter] = field(default_factory=dict)
    signals: Mapping[str, "Plugin"] = field(default_factory=dict)  # the user's own, by parameter
    fault: str = ""  # why it cannot run in this environment
    _warned: set[str] = field(default_factory=set)

    @property
    def name(self) -> str:
        return plain_name(self.function.__name__)

    @property
    def stored_form(self) -> str:
        """This tells apart the kinds of result that one function's code may be stored as."""
        return ""

    @cached_property
    def code(self) -> CodeType:
        inner = inspect.unwrap(self.function)
        code: CodeType = (inner if hasattr(inner, "__code__") else type(inner).__call__).__code__
        return code

    def reads(self, *names: str) -> bool:
        """Tell whether it or one of its signals has any of these inputs."""
        return any(name in one.inputs for one in (self, *self.signals.values()) for name in names)

    @cached_property
    def _returns(self) -> set[int]:
        steps = (step for step in dis.get_instructions(self.code) if "RETURN_" in step.opname)
        return {step.positions.lineno for step in steps if step.positions and step.positions.lineno}

    @property
    def exits(self) -> list[int]:
        """These are its first line and those that return. Edits move them, but keep their order."""
        return [self.code.co_firstlineno, *sorted(self._returns)]

    def call(self, questions: str, /, **arguments: Any) -> Outcome:
        """Call the function. `questions` names those that it is called for, in a message."""
        if self.fault:
            raise UserError(self.fault)
        frames: list[FrameType] = []

        def catch(frame: FrameType, event: str, argument: Any) -> None:
            if frame.f_code is self.code:
                frames.append(frame)
                sys.setprofile(None)

        # A frame that is kept still knows its last line, which tells one `return` from another.
        is_watched = len(self._returns) > 1 and sys.getprofile() is None
        if is_watched:
            sys.setprofile(catch)
        try:
            value = self.function(**arguments)
            value = [*value] if isinstance(value, Iterator) else value
        except (Exception, SystemExit) as error:
            raise self.failure(questions, error) from error
        finally:
            if is_watched:
                sys.setprofile(None)
        lines = {frames.pop().f_lineno} if frames else self._returns
        return Outcome(value, min(lines) if len(lines) == 1 else self.code.co_firstlineno)

    def _message(self, what: str, line: int, detail: str) -> str:
        place = f"{Path(self.code.co_filename).name}, line {line}"
        return f"The {self.kind} {self.title} {what}. {place}: {detail}"

    def failure(self, questions: str, error: BaseException) -> UserError:
        cause = describe_error(error, self.code.co_filename, self.code.co_firstlineno)
        return UserError(
            f"The {self.kind} {self.title} failed on {questions}. {cause}\nMend it and run again. "
            "The answers are kept."
        )

    def refusal(self, questions: str, line: int, detail: str) -> UserError:
        """Return the error for a value that cannot be used."""
        message = self._message(f"failed on {questions}", line, detail)
        return UserError(f"{message}\nMend it and run again. The answers are kept.")

    def warn_of_nan(self, question: str, line: int, effect: str) -> None:
        """A NaN stops nothing, since studies ran with such detectors before it was looked for."""
        if question in self._warned or len(self._warned) >= _MOST_WARNINGS:
            return
        self._warned.add(question)
        detail = f"{effect} If there is meant to be no value, return None."
        if len(self._warned) == _MOST_WARNINGS:
            detail += " Further questions are not named."
        log.warning("%s", self._message(f"returned NaN for {question}", line, detail))


def parameters_of(function: Any, kind: str) -> Mapping[str, Parameter]:
    if not callable(function):
        settings = ", or `@detector(title=...)`" if kind == "detector" else ""
        raise UserError(f"write `@{kind}`{settings}. The function gives the name.")
    return inspect.signature(function, eval_str=True).parameters


def question_named(*ids: str) -> str:
    return f"the questions from '{ids[0]}' to '{ids[-1]}'" if ids[1:] else f"question '{ids[0]}'"
