"""A plugin's `row` holds a question's other columns."""

import json
from typing import Any

from secondguess.errors import UserError


class MissingColumnError(UserError, KeyError):
    __str__ = Exception.__str__  # A KeyError would put the message in quotes.


class Row(dict[str, Any]):
    """It lists the columns that the study does not read itself, and gives the rest by name."""

    def __init__(self, stored: str = "") -> None:
        others, read = json.loads(stored or "[{}, {}]")
        self._read: dict[str, Any] = read
        super().__init__(others)

    def __missing__(self, name: str) -> Any:
        if name not in self._read:
            columns = ", ".join([*self._read, *self]) or "(there are none)"
            raise MissingColumnError(f"KeyError: the row has no {name!r}. Its columns: {columns}.")
        return self._read[name]

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name, self._read.get(name, default))
