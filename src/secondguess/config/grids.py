"""Spell out a detector's `grid` as one detector for each combination of its options."""

import json
import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from secondguess.config.fields import distinct
from secondguess.config.scoring import Detector

MOST_VARIANTS = 256


def shown(value: Any) -> str:
    """Return an option's value as a study's file spells it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def chosen_name(grid: str) -> str:
    """Return what the results call a grid's variant that is chosen on other questions."""
    return f"{grid}-chosen"


def _variants(detector: Detector, grid: dict[str, list[Any]]) -> Iterator[Detector]:
    if (count := math.prod(map(len, grid.values()))) > MOST_VARIANTS:
        raise ValueError(
            f"the grid of {detector.name} has {count:,} combinations. Keep it to {MOST_VARIANTS}."
        )
    name, method = detector.name, detector.method or detector.name
    stem = name if method.replace("_", "-") in name.replace("_", "-") else f"{name}-{method}"
    entry = detector.model_dump(exclude={"grid"}) | {"method": method}
    entry["variant_of"] = detector.variant_of or name
    for values in product(*grid.values()):
        options = dict(zip(grid, values, strict=True))
        # As everywhere in a study, `null` leaves a key out.
        named = {option: "default" if v is None else shown(v) for option, v in options.items()}
        own = "-".join([stem, *(f"{option}={value}" for option, value in named.items())])
        yield Detector.model_validate(entry | options | {"name": own})


def spelt_out(detectors: Sequence[Detector]) -> list[Detector]:
    """Replace each entry that has a grid by its variants."""
    found: list[Detector] = []
    for detector in detectors:
        grid = detector.grid
        found += _variants(detector, grid) if isinstance(grid, dict) else [detector]
    for grid_name, variants in grids_of(found).items():
        if len({variant.limit for variant in variants}) > 1:
            raise ValueError(f"the variants of {grid_name} differ in `limit`. Give them the same.")
        if chosen_name(grid_name) in {detector.name for detector in found}:
            raise ValueError(
                f"'{chosen_name(grid_name)}' is what the results call the chosen variant of "
                f"{grid_name}. Give that entry another `name`."
            )
    return distinct(found)


def grids_of(detectors: Sequence[Detector]) -> dict[str, list[Detector]]:
    """Return each grid's variants, by the name of the entry that they came from."""
    grids: dict[str, list[Detector]] = {}
    for detector in detectors:
        if detector.variant_of:
            grids.setdefault(detector.variant_of, []).append(detector)
    return grids


def varied_options(variant: Detector, variants: Sequence[Detector]) -> dict[str, str]:
    """Return a variant's values for the options in which its grid's variants differ."""

    def value(one: Detector, option: str) -> str:
        return shown(one.options.get(option, "default"))

    options = dict.fromkeys(option for one in variants for option in one.options)
    varied = [o for o in options if len({value(one, o) for one in variants}) > 1]
    method = {"method": variant.kind} if len({one.kind for one in variants}) > 1 else {}
    return method | {option: value(variant, option) for option in varied}
