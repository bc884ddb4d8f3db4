"""What a check says."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from secondguess.errors import UserError

# A `problem` stops some jobs, and a run goes on with the others. A `fatal` one stops them all.
Level = Literal["ok", "unchecked", "problem", "fatal"]


@dataclass(frozen=True)
class Finding:
    subject: str
    text: str
    level: Level = "ok"

    @property
    def is_fault(self) -> bool:
        return self.level in {"problem", "fatal"}

    def __str__(self) -> str:
        mark = "PROBLEM" if self.is_fault else self.level
        return f"{mark:10}{self.subject}: {self.text}".replace("\n", "\n" + " " * 10)


def finding_of(subject: str, check: Callable[[], str], level: Level = "problem") -> Finding:
    """Run a check that returns what it found, or raises what a job would."""
    try:
        return Finding(subject, check())
    except UserError as error:
        return Finding(subject, str(error), level)
