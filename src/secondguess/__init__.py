"""Which hallucination detector should I trust, for this model on this data?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from secondguess.errors import UserError

if TYPE_CHECKING:
    from secondguess.checker.checker import Checker, Result

__version__ = "0.1.0"
__all__ = ["Checker", "Result", "UserError"]


def __getattr__(name: str) -> Any:
    """These import torch, which planning, the metrics and `--help` do without."""
    if name in {"Checker", "Result"}:
        return getattr(import_module("secondguess.checker.checker"), name)
    raise AttributeError(f"module 'secondguess' has no attribute '{name}'")
