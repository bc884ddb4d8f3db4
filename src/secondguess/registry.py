"""The registry that tasks, back ends, signals, labels, tables and figures are kept in."""

import pkgutil
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import TypeVar

from secondguess.errors import UserError, unknown

Entry = TypeVar("Entry")


class Registry(Mapping[str, Entry]):
    """Maps names to the entries that the modules of some packages add when they are imported.

    Those modules are imported at the first lookup, so a new file needs no mention elsewhere.
    Planning reads every registry, and so they must import torch only inside their functions.
    """

    def __init__(self, kind: str, *packages: str) -> None:
        self.kind, self._unread = kind, list(packages)
        self._entries: dict[str, Entry] = {}

    def add(self, name: str, entry: Entry) -> Entry:
        if name in self._entries:
            raise ValueError(f"Two modules register the {self.kind} '{name}'. Rename one.")
        self._entries[name] = entry
        return entry

    def find(self, name: str) -> Entry:
        """Return the entry that a user named, or raise an error that lists the choices."""
        if name not in self:
            raise UserError(unknown(self.kind, name, self))
        return self[name]

    def _discovered(self) -> dict[str, Entry]:
        while self._unread:
            package = import_module(self._unread.pop(0))
            for module in pkgutil.iter_modules(package.__path__):
                if not module.ispkg:
                    import_module(f"{package.__name__}.{module.name}")
        return self._entries

    def __getitem__(self, name: str) -> Entry:
        return self._discovered()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._discovered())

    def __len__(self) -> int:
        return len(self._discovered())
