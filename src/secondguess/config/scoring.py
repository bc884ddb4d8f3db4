"""How answers are scored, and which are withheld."""

import re
from typing import Annotated, Any, Self

from pydantic import (
    ConfigDict,
    Field,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from secondguess.config.fields import LISTED, Name, Names
from secondguess.config.settings import Settings

Share = Annotated[float, Field(gt=0, le=1)]


def _is_unset(value: object) -> bool:
    """`Checker` compares a detector's entry whole with a finished study's, which may be older."""
    return value is None


def _values(option: str, listed: Any) -> list[Any]:
    if isinstance(listed, str) and re.fullmatch(r"[-+.\deE]+(\s*,\s*[-+.\deE]+)+", listed):
        raise ValueError(f"`{option}` has the one text '{listed}'. For a list, write `[{listed}]`.")
    values = [*listed] if isinstance(listed, list | tuple | range) else [listed]
    if not values or listed is None:
        raise ValueError(f"`{option}` has no values. List some, as in `{{layer: [4, 12]}}`.")
    for value in (value for number, value in enumerate(values) if value in values[:number]):
        raise ValueError(f"`{option}` has the value {value} twice. Keep one.")
    return values


class Detector(Settings):
    model_config = ConfigDict(extra="allow")  # the options, which the registry checks
    named_by = {"method"}

    name: Name
    """A detector from `docs/methods.md`, `all` or `papers`. With `method` or `column`, any
    name. Options may follow."""
    method: Name | None = None
    """The detector, if `name` is not it."""
    path: Name | None = None
    """The Python file that defines it, if it is [your own](../docs/guides/detector.md)."""
    limit: PositiveInt | None = None
    """Score only each dataset's first N questions. Such a detector is shown, but never ranked."""
    background: Names = None
    """For `focus` and `relative-mahalanobis`: some of the study's datasets. By default, all."""
    grid: Annotated[Any, Field(exclude_if=_is_unset)] = None
    """Options with the values to try, such as `{layer: [4, 12]}`. Each combination is [a detector
    of its own](../docs/experiments.md#grids)."""
    variant_of: Annotated[Name | None, Field(exclude_if=_is_unset)] = None
    """Entries with the same name here form a grid. `grid` sets it to its entry's name."""

    @field_validator("grid")
    @classmethod
    def _lists_values(cls, grid: Any, info: ValidationInfo) -> Any:
        if grid is None or (info.data.get("path") and not isinstance(grid, dict)):
            return grid  # A user's detector may have an option of that name.
        if not isinstance(grid, dict) or not grid:
            raise ValueError("name options with their values, as in `{layer: [4, 12]}`.")
        found = {str(name).lower(): _values(name, values) for name, values in grid.items()}
        for name in sorted(found.keys() & cls.model_fields.keys()):
            raise ValueError(
                f"`{name}` is no option of a detector. List an entry for each value, and give "
                "them the same `variant_of`."
            )
        return found

    @model_validator(mode="after")
    def _sets_options_once(self) -> Self:
        for name in (n for n in self.options if isinstance(self.grid, dict) and n in self.grid):
            raise ValueError(f"`{name}` is set both in `grid` and beside it. Keep one.")
        return self

    @model_validator(mode="before")
    @classmethod
    def _named_by_column(cls, data: Any) -> Any:
        """With `column` and no other method, it is the score in that column of the datasets."""
        given = {str(k).lower(): v for k, v in data.items()} if isinstance(data, dict) else {}
        if given.get("column") is None or given.get("path") or given.get("method"):
            return data
        return given | {"name": given.get("name") or str(given["column"]), "method": "column"}

    @property
    def column(self) -> str | None:
        return self.options.get("column") if self.kind == "column" and not self.path else None

    @property
    def kind(self) -> str:
        kind = self.method or self.name
        return kind.replace("_", "-") if self.path else kind  # as a function's name has it

    @property
    def options(self) -> dict[str, Any]:
        is_option = self.grid is not None and not isinstance(self.grid, dict)
        return dict(self.model_extra or {}) | ({"grid": self.grid} if is_option else {})


class Selective(Settings):
    error: Annotated[list[Annotated[float, Field(gt=0, lt=1)]], Field(min_length=1), LISTED] = [
        0.2,
        0.5,
    ]
    """The share of wrong answers to stay under, among those kept. One target, or several."""
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.95
    """How sure the guarantee is."""
    precision: Share | None = None
    """Deploy the threshold at which this share of the withheld answers is wrong."""
    recall: Share | None = None
    """Or the one that withholds this share of the wrong answers."""
    coverage: Share | None = None
    """Or the one that keeps this share of all answers. None of the three is guaranteed."""

    @property
    def goal(self) -> tuple[str, float] | None:
        return next(iter(self._goals.items()), None)

    @property
    def _goals(self) -> dict[str, float]:
        return self.model_dump(include={"precision", "recall", "coverage"}, exclude_none=True)

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if len(self._goals) > 1:
            raise ValueError(f"one threshold cannot follow {' and '.join(self._goals)}. Keep one.")
        return self
