"""The jobs of a study, and the keys by which studies share their results.

A key holds the settings that determine an artifact, and never the study's name, its `limit`, or
where a job runs. A setting added later must stay out of the key while it has its default.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from secondguess.config import Dataset, Detector, Label, Model, Study, parse_study
from secondguess.data import selection
from secondguess.detectors.catalog import find
from secondguess.errors import UserError
from secondguess.jobspec import (
    DetectorSpec,
    GenerationSpec,
    LabelSpec,
    ModelSpec,
    ScoringSpec,
    SelectionSpec,
    SignalSpec,
    Stored,
)
from secondguess.keys import digest, key
from secondguess.planning import completing
from secondguess.planning.fingerprints import folder_fingerprint
from secondguess.records import SIGNALS
from secondguess.wording import QA

# Raise one when its stage's output changes. tests/test_golden.py fails if you forget.
GENERATION_VERSION = 1
SIGNAL_VERSIONS = dict.fromkeys(SIGNALS, 1)

# The signals whose pairs of texts may hold the question.
_READ_QUESTION = {"clusters", "entailment", "support", "similarity", "relevance", "own_relevance"}

WORK = "results/work"
_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)


@dataclass(frozen=True)
class Run:
    """One model's answers to one dataset, under one sampling setting."""

    model: str
    dataset: str
    generation: str  # key
    selection: str  # key
    ranges: tuple[str, ...]

    @property
    def key(self) -> str:
        return key(self.selection.partition("_")[0], self.generation, self.selection, self.ranges)

    @property
    def questions(self) -> list[str]:
        return [f"{WORK}/questions/{self.selection}/{rows}.parquet" for rows in self.ranges]

    @property
    def shards(self) -> list[str]:
        return self.shards_in(f"generation/{self.generation}")

    def shards_in(self, folder: str) -> list[str]:
        return [f"{WORK}/{folder}/{self.selection}/{rows}.parquet" for rows in self.ranges]

    def first(self, count: int | None) -> "Run":
        if count is None:
            return self
        bounds = (map(int, rows.split("-")) for rows in self.ranges)
        return replace(self, ranges=tuple(f"{a}-{min(b, count)}" for a, b in bounds if a < count))


class Plan:
    """Checks a study whole, then maps each wildcard's value to the spec of its job."""

    def __init__(self, config: Any) -> None:
        self.study: Study = completing.completed(parse_study(config))
        self.downloads: dict[str, ModelSpec] = {}
        self.selections: dict[str, SelectionSpec] = {}
        self.generations: dict[str, GenerationSpec] = {}
        self.signals: dict[str, SignalSpec] = {}
        self.answers_of: dict[str, str] = {}  # the generation shard that a signal's shard reads
        self.scorings: dict[str, ScoringSpec] = {}
        self.labellers: dict[str, LabelSpec] = {}
        self.runs: dict[str, Run] = {}
        self._fingerprints: dict[str, str | None] = {}

        study = self.study
        for detector in study.detectors:
            self._check(detector)
        self._datasets = {dataset.name: dataset for dataset in study.datasets}
        self._slices = {dataset.name: self._slice(dataset) for dataset in study.datasets}
        self.main: list[Run] = []
        self.resampled: list[tuple[str, float, Run]] = []  # the sweeps that sample again
        *swept_place, self.swept_label = completing.swept(study)
        for model, dataset in study.places:
            swept = [model.name, dataset.name] == swept_place
            samples = max([study.sampling.samples, *(study.sweeps.samples if swept else [])])
            self.main.append(self._run(model, dataset, samples=samples))
            if swept:
                self.swept = self.main[-1]
                self._add_sweeps(model, dataset)
        # Resolve every helper now, so that a missing one stops the run before any job.
        self.scores = {run: self._scores(run) for run in self.main}
        for run in [*self.main, *(run for *_, run in self.resampled)]:
            for label in self.labels_of(run):
                self.quality_of(run, label)

    def _check(self, detector: Detector) -> None:
        try:
            scorer = find(detector.kind)
            scorer.bind(detector.options)
            if detector.background and not scorer.method.background:
                raise UserError("it reads no background corpus. Remove `background`.")
            if obstacle := completing.obstacle(self.study, detector):
                raise UserError(obstacle)
        except UserError as error:
            raise UserError(f"detectors: {detector.name}: {error}") from None

    def _slice(self, dataset: Dataset) -> tuple[str, tuple[str, ...]]:
        data_dir = self.study.data_dir or os.environ.get("SECONDGUESS_DATA_DIR")
        _, wording = completing.prompt_of(self.study, dataset)
        spec = selection.resolve(dataset, data_dir, wording.task, wording.has_context)
        content: list[object]
        if spec.path:
            questions = selection.local_questions(spec)
            content = [[q.id, q.text, q.references, *[q.context] * spec.context] for q in questions]
            count = len(questions)
        else:
            count, content = selection.hub_count(spec), [spec.download, spec.ids, spec.offset]
        if count == 0:
            raise UserError(
                f"datasets: {dataset.name} has no questions left. Check `offset` and `ids`."
            )
        count = min(count, dataset.limit or self.study.limit or count)
        name = key(spec.builtin or "file", content)
        self.selections[name] = spec
        size = self.study.shard_size
        return name, tuple(f"{row}-{min(row + size, count)}" for row in range(0, count, size))

    def _add_sweeps(self, model: Model, dataset: Dataset) -> None:
        for axis in ("temperature", "top_k"):
            for value in sorted(set(getattr(self.study.sweeps, axis))):
                own = value == getattr(completing.sampling_of(self.study, dataset), axis)
                run = self.swept if own else self._run(model, dataset, **{axis: value})
                self.resampled.append((axis, value, run))

    def _run(self, model: Model, dataset: Dataset, **changed: float) -> Run:
        prompt, wording = completing.prompt_of(self.study, dataset)
        placement = model.model_dump(exclude={"name", "path", "datasets"})
        spec = GenerationSpec(
            model=self._model(model.source, **placement),
            prompt=prompt,
            sampling=completing.sampling_of(self.study, dataset).model_copy(update=changed),
            seed=self.study.seed,
            wording=wording,
        )
        unkeyed = {"model", "wording"} if wording == QA else {"model"}
        settings = spec.model_dump(exclude=unkeyed, exclude_none=True)
        name = _model_key(spec.model, spec.model.dtype, settings, GENERATION_VERSION)
        self.generations[name] = spec
        run = Run(model.name, dataset.name, name, *self._slices[dataset.name])
        self.runs[run.key] = run
        return run

    def _model(self, source: str, **options: Any) -> ModelSpec:
        folder = Path(source).expanduser()
        if source not in self._fingerprints:
            self._fingerprints[source] = folder_fingerprint(folder) if folder.is_dir() else None
        fingerprint = self._fingerprints[source]
        if not fingerprint and not _HUB_ID.fullmatch(source):
            raise UserError(
                f"The model '{source}' is neither a folder nor a Hub id such as "
                "HuggingFaceTB/SmolLM2-360M-Instruct. Correct the name or the path."
            )
        spec = ModelSpec(source=str(folder), fingerprint=fingerprint, **options)
        self.downloads[_model_key(spec)] = spec
        return spec

    def record_of(self, model: ModelSpec) -> str:
        """Where the download rule notes the model's revision and size."""
        return f"{WORK}/models/{_model_key(model)}.json"

    def _helper(self, role: str, generator: ModelSpec) -> ModelSpec:
        helpers = self.study.helpers
        if role == "generator":
            return generator
        if role == "tagger":
            source = helpers.tagger or completing.TAGGER
            fingerprint = folder_fingerprint(Path(source)) if Path(source).is_dir() else None
            return ModelSpec(source=source, fingerprint=fingerprint, device="cpu")
        dtype = "float32" if role == "embedding" else helpers.dtype or generator.dtype
        return self._model(getattr(helpers, role), dtype=dtype, device=generator.device)

    def signal_shards(self, run: Run, signal: str, limit: int | None = None) -> list[str]:
        generation, role = self.generations[run.generation], SIGNALS[signal][1]
        helper, samples = self._helper(role, generation.model), self.study.sampling.samples
        settings = [helper.identity, helper.dtype, samples, run.generation, SIGNAL_VERSIONS[signal]]
        with_question = generation.wording.task == "qa"
        if self.study.helpers.with_question == (not with_question) and signal in _READ_QUESTION:
            with_question = not with_question
            settings.append(with_question)
        name = key(signal, *settings)
        self.signals[name] = SignalSpec(
            signal=signal,
            helper=helper,
            generator=generation.model,
            samples=samples,
            with_question=with_question,
            examples=generation.prompt.examples,
            wording=generation.wording,
        )
        shards = run.first(limit).shards_in(f"signals/{name}")
        self.answers_of |= zip(shards, run.shards, strict=False)
        return shards

    def stored(self, run: Run, signals: Iterable[str], limit: int | None = None) -> Stored:
        return Stored(
            shards=run.shards[: len(run.first(limit).ranges)],
            signals={signal: self.signal_shards(run, signal, limit) for signal in sorted(signals)},
            limit=limit,
        )

    def _scores(self, run: Run) -> dict[str, tuple[str, str]]:
        """Each detector's file and column. One job reads the answers once for all detectors."""
        places: dict[str, tuple[str, str]] = {}
        for limit in {detector.limit for detector in self.study.detectors}:
            specs = {
                d.name: self._detector(run, d) for d in self.study.detectors if d.limit == limit
            }
            columns = {name: key(spec.method, spec.model_dump()) for name, spec in specs.items()}
            signals = {signal for spec in specs.values() for signal in find(spec.method).signals}
            scoring = ScoringSpec(
                stored=self.stored(run, signals, limit),
                detectors={columns[name]: spec for name, spec in specs.items()},
                samples=self.study.sampling.samples,
            )
            job = key(run.selection.partition("_")[0], scoring.model_dump())
            self.scorings[job] = scoring
            places |= {name: (f"{WORK}/scores/{job}.parquet", columns[name]) for name in specs}
        return places

    def _detector(self, run: Run, detector: Detector) -> DetectorSpec:
        method, background = find(detector.kind).method, []
        if method.background and method.fit:
            model = next(model for model in self.study.models if model.name == run.model)
            names = self.study.background(detector, model, self._datasets[run.dataset])
            background = [
                self.stored(other, method.fit.signals)
                for other in self.main
                if other.model == run.model and other.dataset in names
            ]
        return DetectorSpec(method=detector.kind, options=detector.options, background=background)

    def labels_of(self, run: Run) -> list[Label]:
        return completing.labels_of(self.study, self._datasets[run.dataset])

    def quality_of(self, run: Run, label: Label) -> str:
        """The threshold is applied later, so changing it runs no model."""
        name = label.kind
        if source := self.study.model_of(label):
            dtype = "float32" if name == "semantic" else self.study.helpers.dtype or "auto"
            device = self.generations[run.generation].model.device
            model = self._model(source, dtype=dtype, device=device)
            name = f"{name}_{digest(model.identity, *[dtype] * (name != 'semantic'))}"
            self.labellers[name] = LabelSpec(method=label.kind, model=model)
        return f"{WORK}/quality/{run.key}/{name}.parquet"


def _model_key(model: ModelSpec, *settings: object) -> str:
    hint = "folder" if model.fingerprint else model.source.rpartition("/")[2]
    return key(hint, model.identity, *settings)
