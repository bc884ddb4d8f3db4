"""From a detector's name, with or without the suffixes `-aic` and `-line`, to a function."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from secondguess.detectors import spectral
from secondguess.detectors.registry import METHODS, Bound, Method
from secondguess.errors import UserError, unknown

SWEPT_DETECTORS = ("aic", "ppl-aic", "energy-aic")  # those of Figure 2
EVERY = (*METHODS, "ppl-aic", "energy-aic", "ccp-aic")  # what `all` stands for
_SUFFIXES = ("", "-aic", "-line", "-aic-line")


@dataclass(frozen=True)
class Scorer:
    base: str  # the method without the suffixes
    coupled: bool
    detrended: bool  # which takes a whole dataset, so `bind` leaves it to the stage

    @property
    def method(self) -> Method:
        return METHODS[self.base]

    @property
    def _methods(self) -> list[Method]:
        return [self.method, *([METHODS["aic"]] if self.coupled else [])]

    @property
    def title(self) -> str:
        return "-".join(method.title for method in self._methods) + "-LINE" * self.detrended

    @property
    def signals(self) -> tuple[str, ...]:
        return self.method.signals

    @property
    def samples(self) -> int:
        return max(method.samples for method in self._methods)

    def own_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Those that reach the base method."""
        return {key: value for key, value in options.items() if key in self.method.options}

    def bind(self, options: Mapping[str, Any]) -> Bound:
        valid = {option for method in self._methods for option in method.options}
        for option in options.keys() - valid:
            raise UserError(unknown("option", option, valid))
        bound = [method.bind(options) for method in self._methods]
        if not self.coupled:
            return bound[0]
        return lambda *read: spectral.couple(bound[0](*read), 1 - bound[1](*read))


def find(name: str) -> Scorer:
    for suffix in _SUFFIXES:
        if name.endswith(suffix) and (base := name.removesuffix(suffix)) in METHODS:
            return Scorer(base, coupled="-aic" in suffix, detrended="-line" in suffix)
    names = [base + suffix for base in METHODS for suffix in _SUFFIXES]
    raise UserError(unknown("detector", name, ["all", *METHODS], also=names))
