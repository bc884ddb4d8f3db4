"""The workflow's stages for one model, in memory, with every model loaded once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from transformers import AutoModelForCausalLM

from secondguess.config import Dataset, Model, Study
from secondguess.detectors.catalog import scorer_of
from secondguess.detectors.line import Line
from secondguess.detectors.stage import rounded
from secondguess.errors import UserError
from secondguess.generation.endpoint import Requester
from secondguess.generation.sampler import generate_by
from secondguess.generation.texts import from_file
from secondguess.inspection.stage import own_signal
from secondguess.jobspec import ModelSpec, SignalSpec
from secondguess.models.hub import download
from secondguess.models.loading import load_model, load_tokenizer
from secondguess.planning.specs import Specs
from secondguess.records import SIGNALS, Generation, Question, Signal
from secondguess.semantics.helpers import Helper
from secondguess.semantics.keywords import load_tagger, tag
from secondguess.study.provenance import without_paths

Learnt = tuple[dict[str, Any], Line | None]
Maker = Callable[[Sequence[Generation]], Sequence[Signal]]


class Engine:
    """`loaded` is the caller's model and tokenizer. `revisions` pins Hub models by their source."""

    def __init__(
        self,
        study: Study,
        model: Model,
        dataset: Dataset,
        loaded: tuple[Any, Any] | None = None,
        learnt: Mapping[str, Learnt] | None = None,
        revisions: Mapping[str, str] | None = None,
    ) -> None:
        specs = Specs(study)
        self.spec = specs.generation(model, dataset)
        self.needs_answers = bool(model.answers)
        self._learnt, self._revisions = learnt or {}, revisions or {}
        scorers = {d.name: scorer_of(specs.detector(model, d)) for d in study.detectors}
        for name, scorer in scorers.items():
            if (scorer.method.fit or scorer.detrended) and name not in self._learnt:
                raise UserError(
                    f"detectors: {name} learns from a dataset's answers. Run a study with it, and "
                    "use `Checker.from_study`."
                )
        self._scores = {d.name: scorers[d.name].bind(d.options) for d in study.detectors}

        self._model: Any = loaded[0] if loaded else None
        self._tokenizer: Any = loaded[1] if loaded else None
        own = self.spec.model
        self._requester = own.endpoint and Requester(self.spec, own.endpoint)
        if own.kind == "local" and not loaded:
            revision = self._download(own)
            self._model = load_model(AutoModelForCausalLM, own, revision)
            self._tokenizer = load_tokenizer(own, revision)
        self._helpers: dict[str, Helper] = {}
        signals = {signal for scorer in scorers.values() for signal in scorer.signals}
        self._makers = {
            name: self._maker(specs.signal(self.spec, name)) for name in sorted(signals)
        }

    def _download(self, spec: ModelSpec) -> str:
        ran = self._revisions.get(without_paths(spec.source))
        if spec.fingerprint and ran not in (None, spec.fingerprint):
            raise UserError(
                f"{spec.source} has changed since the study ran, so its calibration does not hold. "
                "Run the study again."
            )
        return str(download(spec.model_copy(update={"revision": ran or spec.revision}))["revision"])

    def _maker(self, spec: SignalSpec) -> Maker:
        role = SIGNALS[spec.signal][1]
        if role == "generator":
            return partial(own_signal, spec, self._model, self._tokenizer)
        if role == "tagger":
            return partial(tag, load_tagger(spec.helper.source))
        if role not in self._helpers:
            self._helpers[role] = Helper(spec, self._download(spec.helper))
        return partial(self._helpers[role].compute, spec, tokenizer=self._tokenizer)

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        """The caller's model may be in training, with dropout on."""
        training = (
            [m for m in self._model.modules() if m.training] if self._model is not None else []
        )
        for module in training:
            module.training = False
        try:
            yield
        finally:
            for module in training:
                module.training = True
            for helper in self._helpers.values():
                helper.take_count()  # or a long-running program would keep every pair

    def _generate(self, questions: Sequence[Question]) -> list[Generation]:
        if self._model is not None:
            return generate_by(self.spec, self._model, self._tokenizer, questions)
        samples = self.spec.sampling.samples
        found = {i: from_file(q, samples) for i, q in enumerate(questions) if q.answer is not None}
        if self._requester:
            wanted = [i for i, question in enumerate(questions) if question.samples is None]
            replies = self._requester.generate([questions[i] for i in wanted])
            found |= {wanted[index]: generation for index, generation in replies}
        return [found[index] for index in range(len(questions))]

    def _score(self, name: str, generation: Generation, signals: dict[str, Signal]) -> float:
        given, line = self._learnt.get(name, ({}, None))
        score = self._scores[name](generation, signals | given)
        if line:
            score = float(line.residual(np.array(len(generation.greedy.tokens)), np.array(score)))
        return rounded(score)

    def run(self, questions: Sequence[Question]) -> Iterator[tuple[Generation, dict[str, float]]]:
        with self._evaluating():
            generations = self._generate(questions)
            signals = {name: make(generations) for name, make in self._makers.items()}
        for row, generation in enumerate(generations):
            own = {name: found[row] for name, found in signals.items()}
            yield generation, {name: self._score(name, generation, own) for name in self._scores}
