"""Store what a user's function returns, as JSON and plain arrays."""

import json
import math
from typing import Any

import numpy as np

from secondguess.errors import UserError
from secondguess.plugins.functions import Outcome, Plugin, as_scalar, describe_value
from secondguess.records import Floats, OwnResult

MOST_NUMBERS = 2**20  # for one answer: a state for every layer of a 70B model fits
_KINDS: dict[str, Any] = {"list": list, "tuple": tuple, "dict": dict}


def as_array(value: Any) -> Any:
    """Turn a tensor into NumPy's array, and leave all else as it is."""
    if not hasattr(value, "detach"):
        return value
    tensor = value.detach().cpu()
    return (tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor).numpy()


def _encoded(value: Any, arrays: list[Floats]) -> Any:
    value = as_array(as_scalar(value))
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufU":
        arrays.append(value.copy())  # A view would keep all the states alive that it is cut from.
        return {"array": len(arrays) - 1}
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, dict):
        return {"dict": [_encoded(item, arrays) for item in value.items()]}
    if type(value) in (list, tuple):
        return {type(value).__name__: [_encoded(item, arrays) for item in value]}
    raise UserError(
        f"it returned {describe_value(value)}, of the type {type(value).__name__}, which cannot be "
        "stored. Return numbers, texts and arrays, or lists and dicts of them."
    )


def stored(plugin: Plugin, outcome: Outcome) -> OwnResult:
    arrays: list[Floats] = []
    text = json.dumps(_encoded(outcome.value, arrays))
    if (size := sum(array.size for array in arrays) + text.count(",")) > MOST_NUMBERS:
        raise UserError(
            f"it returned {size:,} numbers, and at most {MOST_NUMBERS:,} are stored for an answer. "
            "Reduce them there, as by a mean over the tokens."
        )
    exits = plugin.exits
    return OwnResult(text, arrays, exits.index(outcome.line) if outcome.line in exits else 0)


def restored(plugin: Plugin, result: OwnResult) -> Outcome:
    """Return a new copy of the value."""

    def decoded(tagged: dict[str, Any]) -> Any:
        [(kind, content)] = tagged.items()
        return result.arrays[content].copy() if kind == "array" else _KINDS[kind](content)

    line = plugin.exits[result.exit if result.exit < len(plugin.exits) else 0]
    return Outcome(json.loads(result.value, object_hook=decoded), line)


def has_nan(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return any(map(has_nan, value.values() if isinstance(value, dict) else value))
    if isinstance(value, np.ndarray):
        return value.dtype.kind == "f" and bool(np.isnan(value).any())
    return isinstance(value, float) and math.isnan(value)
