"""A function's options are its parameters with defaults, which a study may set."""

import math
import re
from collections.abc import Mapping
from inspect import Parameter
from typing import Any

from pydantic import ConfigDict, Field, ValidationError, create_model

from secondguess.config.settings import Settings, explain
from secondguess.errors import UserError

_SCIENTIFIC = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+")


class _Options(Settings):
    model_config = ConfigDict(use_attribute_docstrings=False)  # Finding those is slow.


def _default(value: Any) -> Any:
    """People write `layer: int = None` and `cap: float = inf`, which no study could set."""
    is_limit = value is None or (isinstance(value, float) and not math.isfinite(value))
    return Field(value, validate_default=False) if is_limit else value


def _meant(value: Any, option: Parameter) -> Any:
    """YAML reads `1e-3` as a text, and only an annotation would make it a number again."""
    if isinstance(value, list):
        return [_meant(item, option) for item in value]
    may_be_text = option.annotation is not option.empty or isinstance(option.default, str)
    is_number = isinstance(value, str) and _SCIENTIFIC.fullmatch(value)
    return float(value) if is_number and not may_be_text else value


def checked_options(known: Mapping[str, Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return all known options: those given, checked against their annotations, or the defaults."""
    types: dict[str, Any] = {
        name: (Any if one.annotation is one.empty else one.annotation, _default(one.default))
        for name, one in known.items()
    }
    own = {name: _meant(value, known[name]) for name, value in given.items() if name in types}
    try:
        return dict(create_model("Options", __base__=_Options, **types)(**own))
    except ValidationError as error:
        raise UserError(" ".join(explain(error))) from None
