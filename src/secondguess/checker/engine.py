"""The workflow's stages for one model, in memory, with every model loaded once."""

import copy
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from secondguess.backends.texts import from_file
from secondguess.checker.answering import LOCAL_MODELS, Answerer, pinned
from secondguess.claims import requests as consulting
from secondguess.claims.splitting import split
from secondguess.config import Dataset, Model
from secondguess.config.resolved import ResolvedStudy
from secondguess.config.specs import DetectorSpec, SignalSpec
from secondguess.detectors.catalog import WEIGHTS, Scorer, scorer_of
from secondguess.detectors.first_stack import as_trained
from secondguess.detectors.line import Line
from secondguess.detectors.stage import claim_scores, rounded
from secondguess.detectors.supervised import fitting
from secondguess.errors import UserError
from secondguess.models.toolkit import Toolkit
from secondguess.pipeline.settings import dataset_settings
from secondguess.pipeline.specs import Specs
from secondguess.records import Capability, Claims, Generation, Level, Question, Signal, Status
from secondguess.signals.own import OwnSignals
from secondguess.signals.registry import OWN, SIGNALS
from secondguess.signals.stage import Compute, prepare_signal
from secondguess.tasks.extraction import with_final_answers
from secondguess.text.refusals import status_of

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
    status: Status
    scores: dict[str, float]
    claims: Claims | None
    claim_scores: dict[str, list[float]]  # of the matched claims
    signals: dict[str, Signal]


def _reads_tokens(scorer: Scorer, detector: DetectorSpec) -> bool:
    """Tell whether a score of given texts depends on the model. Lengths count its tokens."""
    is_length = scorer.base == "length" or scorer.detrended
    return (
        scorer.reads(detector.options) > Capability.TEXT or is_length or detector.level == "claim"
    )


class Engine:
    """`revisions` pins Hub models by their source. `learnt` is by name, and level."""

    def __init__(
        self,
        study: ResolvedStudy,
        model: Model,
        dataset: Dataset,
        loaded: tuple[Any, Any] | None = None,
        learnt: Mapping[tuple[str, Level], Learnt] | None = None,
        revisions: Mapping[str, str] | None = None,
    ) -> None:
        specs, learnt, self._revisions = Specs(study), learnt or {}, revisions or {}
        self.spec = specs.generation(model, dataset)
        self.needs_answers, self._refusals = bool(model.answers), study.refusals
        claim_detectors = study.claims.detectors if study.claims else []
        detectors: dict[tuple[str, Level], DetectorSpec] = {
            (d.name, "answer"): specs.detector(model, d) for d in study.detectors
        }
        detectors |= {(d.name, "claim"): specs.detector(model, d, "claim") for d in claim_detectors}
        for place in detectors.keys() & learnt.keys():
            detectors[place] = as_trained(detectors[place], learnt[place].weights)
        scorers = {place: scorer_of(detector) for place, detector in detectors.items()}
        for place, scorer in scorers.items():
            plugin = scorer.method.plugin
            if plugin and plugin.fault:
                raise UserError(f"detectors: {place[0]}: {plugin.fault}")
            untrained = scorer.method.learner and WEIGHTS not in detectors[place].options
            if (scorer.method.fit or scorer.detrended or untrained) and place not in learnt:
                other = f" or its `{WEIGHTS}`" if untrained and not plugin else ""
                raise UserError(
                    f"detectors: {place[0]} learns from a dataset's answers. Run a study with it, "
                    f"and use `Checker.from_study`{other}."
                )

        self.reads_samples = any(scorer.samples for scorer in scorers.values())
        self._reads_tokens = any(map(_reads_tokens, scorers.values(), detectors.values()))
        self._scoring_lock = threading.Lock()  # A user's detector need not be safe for threads.
        self._answerer = Answerer(self.spec, self._revisions, loaded)
        if self._reads_tokens:
            self._answerer.load()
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
            self._extractor[1].load()
        self._helpers: dict[str, Toolkit] = {}
        self._parts = [part for scorer in scorers.values() for part in scorer.method.parts]
        signals = sorted({name for scorer in scorers.values() for name in scorer.signals})
        self._makers = {
            name: self._maker(specs.signal(self.spec, name, dataset, self._parts))
            for name in signals
            if not name.startswith(OWN)
        }
        self._own: OwnSignals | None = None
        if own := [name for name in signals if name.startswith(OWN)]:
            spec = specs.signal(self.spec, own[0], dataset).model_copy(update={"seed": study.seed})
            self._own = OwnSignals.named(own, self._answerer.toolkit, spec)
        self._study, self._model, self._dataset = study, model, dataset
        self._extraction = study.settings[dataset.name].extraction
        # The detectors by which a sample can be picked.
        self.pickers = {
            name: scorer.bind(detectors[name, level].options)
            for (name, level), scorer in scorers.items()
            if level == "answer" and scorer.scores_samples
        }

    def for_conversations(self) -> "Engine":
        """Return an engine that prompts as a study of `messages` does, with the same models."""
        columns = self._dataset.columns.model_copy(update={"messages": "messages"})
        dataset = self._dataset.model_copy(update={"columns": columns})
        settings = {dataset.name: dataset_settings(self._study, dataset)}
        specs, other = Specs(self._study.model_copy(update={"settings": settings})), copy.copy(self)
        other.spec = specs.generation(self._model, dataset)
        other._answerer = self._answerer.asking(other.spec)
        with LOCAL_MODELS if self._makers else nullcontext():
            other._makers = {
                name: other._maker(specs.signal(other.spec, name, dataset, self._parts))
                for name in self._makers
            }
        if self._own:
            prompt = {"examples": other.spec.prompt.examples, "wording": other.spec.wording}
            other._own = replace(self._own, spec=self._own.spec.model_copy(update=prompt))
        return other

    def _scoring(self, detector: DetectorSpec, learnt: Learnt) -> Scoring:
        scorer = scorer_of(detector)
        if scorer.method.learner:
            path = learnt.weights or Path(detector.options[WEIGHTS]).expanduser()
            estimator, weights = fitting.load(path, detector, *self._answerer.identity)
            return lambda *read: estimator.predict(weights, estimator.examples(*read)).tolist()
        if detector.level == "claim":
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

    def _maker(self, spec: SignalSpec) -> Compute:
        role, generator = SIGNALS[spec.signal].role, self._answerer.toolkit
        if spec.helper == spec.generator and spec.helper.is_local:
            self._answerer.load()
        elif role not in self._helpers:
            revision = "" if role == "tagger" else pinned(spec.helper, self._revisions)
            self._helpers[role] = Toolkit(spec.helper, revision)
        return prepare_signal(spec, self._helpers.get(role, generator), generator)

    def _claims(self, question: Question, found: Generation) -> Claims | None:
        replies = {}
        if self._extractor:
            asked, extractor = self._extractor
            requests = consulting.requests(asked, question, found, None)
            replies = consulting.replies_in(extractor.generate(requests))
        return split(self._split, question, found, replies) if self._split else None

    def _generations(self, questions: Sequence[Question]) -> list[Generation]:
        """Where the texts are given and no detector reads more, the model is not needed."""
        samples, own_end = self.spec.sampling.samples, self.spec.model.think_end_token
        is_given = (
            q.answer is not None and (q.samples is not None or not samples) for q in questions
        )
        if not self._reads_tokens and all(is_given):
            return [from_file(question, samples, own_end) for question in questions]
        return self._answerer.generate(questions)

    def _signals(self, generations: list[Generation]) -> dict[str, Sequence[Signal]]:
        if not (self._makers or self._own):  # A server's checker never waits for another's model.
            return {}
        with self._answerer.evaluating():
            try:
                found = {name: make(generations) for name, make in self._makers.items()}
                if self._own:
                    finals = [with_final_answers(one, self._extraction) for one in generations]
                    found |= self._own.compute(finals, found)
                return found
            finally:
                for helper in self._helpers.values():
                    helper.take_count()  # or a long-running program would keep every pair

    def run(self, questions: Sequence[Question]) -> Iterator[Scored]:
        """Any thread may call this."""
        generations = self._generations(questions)
        claims = [*map(self._claims, questions, generations)]
        generations = [
            replace(found, claims=own.matched if own else [], scores=asked.scores, row=asked.row)
            for found, own, asked in zip(generations, claims, questions, strict=True)
        ]
        signals = self._signals(generations)
        for row, written in enumerate(generations):
            generation = with_final_answers(written, self._extraction)
            own = {name: found[row] for name, found in signals.items()}
            with self._scoring_lock:
                scores = {place: score(generation, own) for place, score in self._scorings.items()}
            whole = {name: found[0] for (name, level), found in scores.items() if level == "answer"}
            parts = {name: found for (name, level), found in scores.items() if level == "claim"}
            text, task = generation.greedy.text, self.spec.wording.task
            status = status_of(text, generation.choices, self._refusals, generation.status, task)
            yield Scored(generation, status, whole, claims[row], parts, own)
