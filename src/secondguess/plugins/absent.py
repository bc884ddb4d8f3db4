"""Stand in for the packages that a plugin imports and this environment lacks.

A cluster's launcher has neither torch nor a study's `packages`, and yet it plans from the plugin's
signatures. A file that was run with stand-ins tells those, and none of its functions is called.
"""

import builtins
import inspect
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any


class _Absent:
    """This takes the place of a module, and of all that a file's top level gets from it."""

    def __init__(self, *given: Any, **named: Any) -> None:
        pass

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__version__":
            raise AttributeError(name)
        return self

    def __call__(self, *given: Any, **named: Any) -> Any:
        is_decorator = len(given) == 1 and inspect.isfunction(given[0])
        return given[0] if is_decorator else self

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[type]:
        return (type("Absent", (_Absent,), {}),)

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def _same(self, *given: Any) -> Any:
        return self

    __getitem__ = __setitem__ = __enter__ = __neg__ = __or__ = __ror__ = __pow__ = _same
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __matmul__ = _same
    __truediv__ = __rtruediv__ = __lt__ = __le__ = __gt__ = __ge__ = _same

    def __exit__(self, *error: object) -> None:
        pass


@contextmanager
def standing_in(files: Collection[str]) -> Iterator[None]:
    """Let these files import what is missing. No other code sees a stand-in, then or later."""
    real, before = builtins.__import__, {*sys.modules}

    def lenient(name: str, globals: Any = None, *given: Any, **named: Any) -> Any:
        try:
            return real(name, globals, *given, **named)
        except ModuleNotFoundError as error:
            if (globals or {}).get("__file__") in files and error.name == name.partition(".")[0]:
                return _Absent()
            raise

    builtins.__import__ = lenient
    try:
        yield
    finally:
        builtins.__import__ = real
        for name in sys.modules.keys() - before:
            if getattr(sys.modules[name], "__file__", None) in files:
                del sys.modules[name]
