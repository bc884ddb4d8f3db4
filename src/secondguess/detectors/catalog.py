"""Find a detector by its name, with or without the suffixes `-aic` and `-line`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from secondguess.config.specs import DetectorSpec
from secondguess.detectors import plugins, spectral
from secondguess.detectors.registry import CLAIM_METHODS, METHODS, TRAINED, Bound, Method
from secondguess.detectors.summaries import SUMMARIES
from secondguess.errors import UserError, unknown
from secondguess.plugins.functions import plain_name
from secondguess.records import Capability, Generation, Level, describe_capability
from secondguess.storage.keys import key

_COUPLED = ("ppl-aic", "energy-aic", "ccp-aic")
# One needs a column's name, and the other logits that earlier releases did not store.
_ONLY_BY_NAME = ("column", "semantic-energy")
EVERY = (*(name for name in METHODS if name not in _ONLY_BY_NAME), *_COUPLED)
# The names that stand for several detectors.
GROUPS = {"all": EVERY, "papers": (*(n for n, m in METHODS.items() if m.in_papers), *_COUPLED)}
WEIGHTS = "weights"  # a trained detector's option: the file of one that is trained already
REASONING = "reasoning"  # an option: whether a detector reads the reasoning's tokens too
_SUFFIXES = ("", "-aic", "-line", "-aic-line")


@dataclass(frozen=True)
class Scorer:
    base: str  # the method without the suffixes
    method: Method
    coupled: bool
    detrended: bool  # which takes a whole dataset, so `bind` leaves it to the stage
    blackbox: bool  # whether the coupling reads sentence embeddings, for want of states
    own_signals: tuple[str, ...] = ()  # a user's, which depend on the options: see `scorer_of`

    @property
    def _methods(self) -> list[Method]:
        aic = METHODS["aic-blackbox" if self.blackbox else "aic"]
        return [self.method, aic] if self.coupled else [self.method]

    @property
    def title(self) -> str:
        title = f"{self.method.title}-AIC" if self.coupled else self.method.title
        return f"{title}-LINE" if self.detrended else title

    @property
    def summary(self) -> str:
        """This is one line for a reader who does not know the method."""
        is_built_in = self.method.source != "your own"
        first = re.split(r"(?<=[.?!]) (?=[A-Z])", self.method.formula)[0] or "Your own detector."
        sentences = [SUMMARIES.get(self.base, first) if is_built_in else first]
        if self.coupled:
            sentences.append("It is raised where sampled answers disagree (AIC).")
        if self.detrended:
            sentences.append("What the answer's length explains is taken out.")
        return " ".join(sentences)

    @property
    def signals(self) -> tuple[str, ...]:
        built_in = {signal: 0 for method in self._methods for signal in method.signals}
        return (*built_in, *self.own_signals)

    @property
    def depends_on_seed(self) -> bool:
        """This leaves out the seed with which a detector is trained."""
        return bool(self.samples or (self.method.plugin and self.method.plugin.reads("seed")))

    @property
    def samples(self) -> int:
        return max(method.samples for method in self._methods)

    def reads(self, options: Mapping[str, Any]) -> int:
        """Return the capability that a back end needs for this detector with these options."""
        # An endpoint tells neither the stop token's probability nor the processed distribution.
        with_eos = str(options.get("include_eos")).lower() not in {"none", "false"}
        if with_eos or str(options.get("token")).lower() == "largest":
            return Capability.WEIGHTS
        return max(method.reads for method in self._methods)

    @property
    def scores_samples(self) -> bool:
        is_plain = not self.coupled and not self.detrended
        return self.method.scores_samples and is_plain and {*self.signals} <= {"entailment"}

    @property
    def can_read_reasoning(self) -> bool:
        """Signals and fitted parts are of the final answers, so only plain methods can."""
        method = self.method
        has_signals = method.signals or (method.own_signals and method.own_signals({}))
        return not (has_signals or method.fit or method.learner or REASONING in method.options)

    def own_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Return the options that reach the base method."""
        reaching = {*self.method.options, REASONING}
        return {name: value for name, value in options.items() if name in reaching}

    def bind(self, options: Mapping[str, Any]) -> Bound:
        valid = {option for method in self._methods for option in method.options}
        if self.method.learner and not self.method.plugin:
            valid.add(WEIGHTS)
        if self.can_read_reasoning:
            valid.add(REASONING)
        for option in options.keys() - valid:
            raise UserError(unknown("option", option, valid))
        bound = [method.bind(options) for method in self._methods]
        if self.can_read_reasoning and _wants_reasoning(options):
            bound[0] = partial(_after_reasoning, bound[0], self.reads(options))
        if not self.coupled:
            return bound[0]
        return lambda *read: spectral.couple(bound[0](*read), 1 - bound[1](*read))


def _wants_reasoning(options: Mapping[str, Any]) -> bool:
    value = str(options.get(REASONING, False)).lower()
    if value not in {"true", "false"}:
        raise UserError(f"{REASONING}: it should be true or false, not {options[REASONING]!r}.")
    if value == "true" and str(options.get("token")).lower() == "largest":
        raise UserError(f"`token: largest` is not stored for the reasoning. Remove `{REASONING}`.")
    return value == "true"


def _after_reasoning(
    score: Bound, reads: int, generation: Generation, given: Mapping[str, Any]
) -> float:
    """Score each answer as one sequence, with its reasoning's tokens first."""
    greedy, answers = generation.greedy, generation.answers
    reasoned = [a for a in answers if len(a.reasoning) or a.reasoning_text]
    lacks_steps = len(greedy.reasoning) and generation.reasoning_steps is None
    if any(a.reasoning_logprobs is None for a in reasoned) or (
        lacks_steps and reads >= Capability.TOP_LOGPROBS
    ):
        raise UserError(
            f"The reasoning for '{generation.id}' came without {describe_capability(max(reads, 1))}"
            f". Remove the option `{REASONING}`, or use a local model with `thinking: true`."
        )
    return score(generation.with_reasoning(), given)


def find(
    name: str, path: str | None = None, *, blackbox: bool = False, level: Level = "answer"
) -> Scorer:
    """Find a built-in detector, or one from the user's file at `path`."""
    plain = CLAIM_METHODS if level == "claim" else TRAINED  # they take no suffix
    if path:
        if level == "claim":
            raise UserError(
                "your own detectors score whole answers. Move it to the study's `detectors`."
            )
        methods, name = plugins.load(path), plain_name(name)
    elif name in plain:
        return Scorer(name, plain[name], False, False, blackbox)
    elif (base := name.removesuffix("-line").removesuffix("-aic")) in plain:
        raise UserError(f"{base} takes no suffix here. Write `{base}`.")
    elif level == "claim":
        raise UserError(unknown("claim detector", name, plain))
    else:
        methods = METHODS
    for suffix in _SUFFIXES:
        if name.endswith(suffix) and (base := name.removesuffix(suffix)) in methods:
            if suffix and methods[base].learner:
                raise UserError(f"{base} is trained, and takes no suffix. Write `{base}`.")
            return Scorer(base, methods[base], "-aic" in suffix, "-line" in suffix, blackbox)
    names = [base + suffix for base in methods for suffix in _SUFFIXES]
    fault = unknown(
        "detector", name, [*methods] if path else [*GROUPS, *methods, *plain], also=names
    )
    raise UserError(f"in {path}: {fault}" if path else f"{fault} Your own needs its `path`.")


def scorer_of(spec: DetectorSpec) -> Scorer:
    scorer = find(spec.method, spec.path, blackbox=spec.blackbox, level=spec.level)
    if own := scorer.method.own_signals:
        return replace(scorer, own_signals=(*own(spec.options).values(),))
    return scorer


def file_of(name: str) -> str:
    """Return a trained detector's file name. The user chose `name`, so it may hold anything."""
    return f"{name if re.fullmatch(r'[a-z0-9-]+', name) else key(name, name)}.parquet"
