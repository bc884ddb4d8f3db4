"""From a detector's name, with or without the suffixes `-aic` and `-line`, to a function."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from secondguess import access
from secondguess.detectors import own, spectral
from secondguess.detectors.registry import CLAIM_METHODS, METHODS, TRAINED, Bound, Method
from secondguess.errors import UserError, unknown
from secondguess.jobspec import DetectorSpec
from secondguess.keys import key

SWEPT_DETECTORS = ("aic", "ppl-aic", "energy-aic")  # those of Figure 2
EVERY = (*METHODS, "ppl-aic", "energy-aic", "ccp-aic")  # what `all` stands for
WEIGHTS = "weights"  # a trained detector's option: the file of one that is trained already
_SUFFIXES = ("", "-aic", "-line", "-aic-line")


@dataclass(frozen=True)
class Scorer:
    base: str  # the method without the suffixes
    method: Method
    coupled: bool
    detrended: bool  # which takes a whole dataset, so `bind` leaves it to the stage
    blackbox: bool  # whether the coupling reads sentence embeddings, for want of states

    @property
    def _methods(self) -> list[Method]:
        return [self.method, *[METHODS["aic-blackbox" if self.blackbox else "aic"]] * self.coupled]

    @property
    def title(self) -> str:
        return self.method.title + "-AIC" * self.coupled + "-LINE" * self.detrended

    @property
    def signals(self) -> tuple[str, ...]:
        return tuple({signal: 0 for method in self._methods for signal in method.signals})

    @property
    def samples(self) -> int:
        return max(method.samples for method in self._methods)

    def reads(self, options: Mapping[str, Any]) -> int:
        """An endpoint tells neither the stop token's probability nor the processed distribution."""
        hidden = str(options.get("include_eos")).lower() not in {"none", "false"}
        hidden |= str(options.get("token")).lower() == "largest"
        return max(access.WEIGHTS * hidden, *(method.reads for method in self._methods))

    def own_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Those that reach the base method."""
        return {name: value for name, value in options.items() if name in self.method.options}

    def bind(self, options: Mapping[str, Any]) -> Bound:
        valid = {option for method in self._methods for option in method.options}
        valid |= {WEIGHTS} if self.method.learner else set()
        for option in options.keys() - valid:
            raise UserError(unknown("option", option, valid))
        bound = [method.bind(options) for method in self._methods]
        if not self.coupled:
            return bound[0]
        return lambda *read: spectral.couple(bound[0](*read), 1 - bound[1](*read))


def find(
    name: str, path: str | None = None, *, blackbox: bool = False, of_claims: bool = False
) -> Scorer:
    """A built-in detector, or one from the user's file at `path`."""
    plain = CLAIM_METHODS if of_claims else {} if path else TRAINED  # they take no suffix
    if name in plain and not path:
        return Scorer(name, plain[name], False, False, blackbox)
    if not path and (base := name.removesuffix("-line").removesuffix("-aic")) in plain:
        raise UserError(f"{base} takes no suffix here. Write `{base}`.")
    if of_claims:
        fault = "your own detectors score whole answers. Move it to the study's `detectors`."
        raise UserError(fault if path else unknown("claim detector", name, plain))
    methods, name = (own.load(path), own.plain_name(name)) if path else (METHODS, name)
    for suffix in _SUFFIXES:
        if name.endswith(suffix) and (base := name.removesuffix(suffix)) in methods:
            return Scorer(base, methods[base], "-aic" in suffix, "-line" in suffix, blackbox)
    names = [base + suffix for base in methods for suffix in _SUFFIXES]
    fault = unknown("detector", name, [*["all"] * (not path), *methods, *plain], also=names)
    raise UserError(f"in {path}: {fault}" if path else f"{fault} Your own needs its `path`.")


def scorer_of(spec: DetectorSpec) -> Scorer:
    return find(spec.method, spec.path, blackbox=spec.blackbox, of_claims=spec.of_claims)


def file_of(name: str) -> str:
    """The file of a study's trained detector. Its name is the user's, and may hold anything."""
    return f"{name if re.fullmatch(r'[a-z0-9-]+', name) else key(name, name)}.parquet"
