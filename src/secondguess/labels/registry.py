"""The registry of labels. docs/labels.md says how the default thresholds were chosen."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, TypeVar

from secondguess.registry import Registry

SHORT_REFERENCES = ("qa", "grounded", "multiple-choice", "math")  # the tasks that have them
OWN = "own:"  # before the name of a user's label, so that it may equal one of ours
Function = TypeVar("Function", bound=Callable[..., Iterable[float | None]])


@dataclass(frozen=True)
class Labeller:
    """`judge` takes answers and their questions, and returns each answer's quality in [0, 1].

    If the dataset has final answers, it gets those, and "" for an answer that has none.
    If it runs a model, its further parameters name attributes of that model's `Toolkit`.
    """

    judge: Callable[..., Iterable[float | None]]
    title: str
    measure: str  # as captions call its quality
    threshold: float = 0.5
    tasks: tuple[str, ...] = ()  # that it suits, if not all
    role: Literal["generator", "nli", "embedding"] | None = None  # the kind of model that it runs
    model: str | None = None  # by default, the study's helper for that role
    reads_column: bool = False  # whether a model's `correct` or `wrong` replaces the references


def _in_users_file(*given: object) -> NoReturn:
    raise TypeError("A user's label is found through its file: see `labels.plugins`.")


class _Labellers(Registry[Labeller]):
    """It describes a user's label too, without their file."""

    def __getitem__(self, name: str) -> Labeller:
        if name.startswith(OWN):
            own = name.removeprefix(OWN)
            return Labeller(_in_users_file, own, f"quality by the function {own}")
        return super().__getitem__(name)


LABELLERS: Registry[Labeller] = _Labellers("label", "secondguess.labels")


def labeller(name: str, title: str, measure: str, **traits: Any) -> Callable[[Function], Function]:
    """Register a function as a label. `traits` are further fields of `Labeller`."""

    def add(function: Function) -> Function:
        LABELLERS.add(name, Labeller(function, title, measure, **traits))
        return function

    return add
