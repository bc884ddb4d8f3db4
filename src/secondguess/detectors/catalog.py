"""From a detector's name, with or without the suffix `-aic`, to a function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from secondguess.detectors import spectral
from secondguess.detectors.registry import METHODS, Method
from secondguess.errors import UserError, unknown
from secondguess.records import Generation, Signal

SUFFIX = "-aic"
SWEPT_DETECTORS = ("aic", "ppl-aic", "energy-aic")  # those of Figure 2


@dataclass(frozen=True)
class Scorer:
    base: str  # the method without the suffix
    coupled: bool

    @property
    def _methods(self) -> list[Method]:
        return [METHODS[self.base], *([METHODS["aic"]] if self.coupled else [])]

    @property
    def title(self) -> str:
        return "-".join(method.title for method in self._methods)

    @property
    def signals(self) -> tuple[str, ...]:
        return METHODS[self.base].signals

    @property
    def samples(self) -> int:
        return max(method.samples for method in self._methods)

    def own_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Those that reach the base method."""
        return {key: value for key, value in options.items() if key in METHODS[self.base].options}

    def bind(
        self, options: Mapping[str, Any]
    ) -> Callable[[Generation, Mapping[str, Signal]], float]:
        valid = {option for method in self._methods for option in method.options}
        for option in options.keys() - valid:
            raise UserError(unknown("option", option, valid))
        bound = [method.bind(options) for method in self._methods]
        if not self.coupled:
            return bound[0]
        return lambda *read: spectral.couple(bound[0](*read), 1 - bound[1](*read))


def find(name: str) -> Scorer:
    if name in METHODS:
        return Scorer(name, coupled=False)
    if name.removesuffix(SUFFIX) in METHODS:
        return Scorer(name.removesuffix(SUFFIX), coupled=True)
    raise UserError(unknown("detector", name, [*METHODS, *(base + SUFFIX for base in METHODS)]))
