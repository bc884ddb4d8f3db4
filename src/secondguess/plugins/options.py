"""A function's options are its parameters with defaults, which a study may set."""

import math
from collections.abc import Mapping
from inspect import Parameter
from typing import Any

from pydantic import ConfigDict, Field, ValidationError, create_model

from secondguess.config.settings import Settings, explain
from secondguess.errors import UserError


class _Options(Settings):
    model_config = ConfigDict(use_attribute_docstrings=False)  # Finding those is slow.


def _default(value: Any) -> Any:
    """People write `layer: int = None` and `cap: float = inf`, which no study could set."""
    is_limit = value is None or (isinstance(value, float) and not math.isfinite(value))
    return Field(value, validate_default=False) if is_limit else value


def checked_options(known: Mapping[str, Parameter], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return all known options: those given, checked against their annotations, or the defaults."""
    types: dict[str, Any] = {
        name: (Any if one.annotation is one.empty else one.annotation, _default(one.default))
        for name, one in known.items()
    }
    own = {name: value for name, value in given.items() if name in types}
    try:
        return dict(create_model("Options", __base__=_Options, **types)(**own))
    except ValidationError as error:
        raise UserError(" ".join(explain(error))) from None
