"""The workflow's stages for one model, in memory, with every model loaded once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from secondguess.checking.answering import Answerer, pinned
from secondguess.claims import consulting
from secondguess.claims.splitting import split
from secondguess.config import Dataset, Model, Study
from secondguess.detectors.catalog import WEIGHTS, scorer_of
from secondguess.detectors.line import Line
from secondguess.detectors.stage import claim_scores, rounded
from secondguess.errors import UserError
from secondguess.inspection.stage import own_signal
from secondguess.jobspec import DetectorSpec, SignalSpec
from secondguess.planning.specs import Specs
from secondguess.records import SIGNALS, Claims, Generation, Question, Signal
from secondguess.semantics.helpers import Helper
from secondguess.semantics.keywords import load_tagger, tag
from secondguess.training import fitting

Maker = Callable[[Sequence[Generation]], Sequence[Signal]]
Scoring = Callable[[Generation, Mapping[str, Any]], list[float]]  # of the answer, or of each claim


@dataclass(frozen=True)
class Learnt:
    """What a finished study adds to a detector."""

    given: dict[str, Any]
    line: Line | None = None
    weights: Path | None = None


@dataclass(frozen=True)
class Scored:
    generation: Generation
    scores: dict[str, float]
    claims: Claims | None
    claim_scores: dict[str, list[float]]  # of the matched claims


class Engine:
    """`revisions` pins Hub models by their source. `learnt` is by name, and whether of claims."""

    def __init__(
        self,
        study: Study,
        model: Model,
        dataset: Dataset,
        loaded: tuple[Any, Any] | None = None,
        learnt: Mapping[tuple[str, bool], Learnt] | None = None,
        revisions: Mapping[str, str] | None = None,
    ) -> None:
        specs, learnt, self._revisions = Specs(study), learnt or {}, revisions or {}
        self.spec = specs.generation(model, dataset)
        self.needs_answers = bool(model.answers)
        of_claims = study.claims.detectors if study.claims else []
        detectors = {(d.name, False): specs.detector(model, d) for d in study.detectors}
        detectors |= {(d.name, True): specs.detector(model, d, True) for d in of_claims}
        scorers = {place: scorer_of(detector) for place, detector in detectors.items()}
        for place, scorer in scorers.items():
            untrained = scorer.method.learner and WEIGHTS not in detectors[place].options
            if (scorer.method.fit or scorer.detrended or untrained) and place not in learnt:
                raise UserError(
                    f"detectors: {place[0]} learns from a dataset's answers. Run a study with it, "
                    f"and use `Checker.from_study`{f' or its `{WEIGHTS}`' * bool(untrained)}."
                )

        self._answerer = Answerer(self.spec, self._revisions, loaded)
        self._scorings = {
            place: self._scoring(detector, learnt.get(place, Learnt({})))
            for place, detector in detectors.items()
        }
        self._split = specs.split(dataset, given=False) if study.claims else None
        self._extractor = None
        if study.claims and study.claims.extractor and self._split and self._split.unit == "claim":
            asked = specs.consultation(study.claims.extractor, dataset, "extract")
            is_same = (
                asked.generation.model == self.spec.model and not asked.generation.model.endpoint
            )
            shared = (self._answerer.model, self._answerer.tokenizer) if is_same else None
            self._extractor = asked, Answerer(asked.generation, self._revisions, shared)
        self._helpers: dict[str, Helper] = {}
        parts = [part for scorer in scorers.values() for part in scorer.method.parts]
        self._makers = {
            name: self._maker(specs.signal(self.spec, name, dataset, parts))
            for name in sorted({name for scorer in scorers.values() for name in scorer.signals})
        }

    def _scoring(self, detector: DetectorSpec, learnt: Learnt) -> Scoring:
        scorer = scorer_of(detector)
        if scorer.method.learner:
            path = learnt.weights or Path(detector.options[WEIGHTS]).expanduser()
            pupil, weights = fitting.load(path, detector, *self._answerer.identity)
            return lambda *read: pupil.predict(weights, pupil.examples(*read)).tolist()
        if detector.of_claims:
            call = scorer.method.prepare(detector.options)
            return lambda found, signals: claim_scores(
                call(found, {**signals, **learnt.given}), found
            )
        bound = scorer.bind(detector.options)

        def score(found: Generation, signals: Mapping[str, Any]) -> list[float]:
            value, length = bound(found, {**signals, **learnt.given}), len(found.greedy.tokens)
            if learnt.line:
                value = float(learnt.line.residual(np.array(length), np.array(value)))
            return [rounded(value)]

        return score

    def _maker(self, spec: SignalSpec) -> Maker:
        role, tokenizer = SIGNALS[spec.signal][1], self._answerer.tokenizer
        if role == "generator":
            return partial(own_signal, spec, self._answerer.model, tokenizer)
        if role == "tagger":
            return partial(tag, load_tagger(spec.helper.source))
        if role not in self._helpers:
            self._helpers[role] = Helper(spec, pinned(spec.helper, self._revisions))
        return partial(self._helpers[role].compute, spec, tokenizer=tokenizer)

    def _claims(self, question: Question, found: Generation) -> Claims | None:
        replies = {}
        if self._extractor:
            asked, extractor = self._extractor
            requests = consulting.requests(asked, question, found, None)
            replies = consulting.replies_in(extractor.generate(requests))
        return split(self._split, question, found, replies) if self._split else None

    def run(self, questions: Sequence[Question]) -> Iterator[Scored]:
        try:
            with self._answerer.evaluating():
                generations = self._answerer.generate(questions)
                claims = [*map(self._claims, questions, generations)]
                generations = [
                    replace(found, claims=own.matched) if own else found
                    for found, own in zip(generations, claims, strict=True)
                ]
                signals = {name: make(generations) for name, make in self._makers.items()}
        finally:
            for helper in self._helpers.values():
                helper.take_count()  # or a long-running program would keep every pair
        for row, generation in enumerate(generations):
            own = {name: found[row] for name, found in signals.items()}
            scores = {place: score(generation, own) for place, score in self._scorings.items()}
            whole = {name: found[0] for (name, of_claims), found in scores.items() if not of_claims}
            parts = {name: found for (name, of_claims), found in scores.items() if of_claims}
            yield Scored(generation, whole, claims[row], parts)
