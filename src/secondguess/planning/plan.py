"""The jobs of a study, and the keys by which studies share their results.

A key holds the settings that determine an artifact, and never the study's name, its `limit`, or
where a job runs. A setting added later must stay out of the key while it has its default.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from secondguess.config import Dataset, Detector, Label, Model, Study, parse_study
from secondguess.detectors.catalog import scorer_of
from secondguess.jobspec import (
    DetectorSpec,
    GenerationSpec,
    LabelSpec,
    ModelSpec,
    PromptCheck,
    ScoringSpec,
    SignalSpec,
    Stored,
)
from secondguess.keys import digest, key
from secondguess.planning import completing
from secondguess.planning.slicing import Slices
from secondguess.planning.specs import Specs
from secondguess.records import SIGNALS
from secondguess.wording import QA

# Raise one when its stage's output changes. tests/test_golden.py fails if you forget.
GENERATION_VERSION = 1
SIGNAL_VERSIONS = dict.fromkeys(SIGNALS, 1)

WORK = "results/work"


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
        self._slices = Slices(parse_study(config))
        self.given = self._slices.study
        self.study: Study = completing.completed(self.given)
        self._specs = Specs(self.study)
        self.downloads: dict[str, ModelSpec] = {}
        self.selections = self._slices.selections
        self.generations: dict[str, GenerationSpec] = {}
        self.signals: dict[str, SignalSpec] = {}
        self.answers_of: dict[str, str] = {}  # the generation shard that a signal's shard reads
        self.scorings: dict[str, ScoringSpec] = {}
        self.labellers: dict[str, LabelSpec] = {}
        self.runs: dict[str, Run] = {}

        study = self.study
        self._models = {model.name: model for model in study.models}
        self._datasets = {dataset.name: dataset for dataset in study.datasets}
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

    def _add_sweeps(self, model: Model, dataset: Dataset) -> None:
        for axis in ("temperature", "top_k"):
            for value in sorted(set(getattr(self.study.sweeps, axis))):
                own = value == getattr(completing.sampling_of(self.study, dataset), axis)
                run = self.swept if own else self._run(model, dataset, **{axis: value})
                self.resampled.append((axis, value, run))

    def _run(self, model: Model, dataset: Dataset, **changed: float) -> Run:
        spec = self._specs.generation(model, dataset, **changed)
        keyed = {"prompt", "sampling", "seed", *["wording"] * (spec.wording != QA)}
        settings = spec.model_dump(include=keyed, exclude_none=True)
        # An endpoint's and a file's `dtype` is only their helpers'.
        dtype = spec.model.dtype if model.kind == "local" else model.kind
        name = _model_key(self._downloaded(spec.model), dtype, settings, GENERATION_VERSION)
        self.generations[name] = spec
        run = Run(model.name, dataset.name, name, *self._slices.of(model, dataset))
        self.runs[run.key] = run
        return run

    def _downloaded(self, model: ModelSpec) -> ModelSpec:
        self.downloads[_model_key(model)] = model
        return model

    def record_of(self, model: ModelSpec) -> str:
        """Where the download rule notes the model's revision and size."""
        return f"{WORK}/models/{_model_key(model)}.json"

    def dataset_of(self, selection: str) -> str:
        """Where the download rule puts a selection's questions, unless they are local."""
        return f"{WORK}/datasets/{self.selections[selection].download}.parquet"

    @property
    def prompt_checks(self) -> list[PromptCheck]:
        return [
            PromptCheck(
                dataset=run.dataset,
                generation=self.generations[run.generation],
                selection=self.selections[run.selection],
                count=int(run.ranges[-1].partition("-")[2]),
                record=self.record_of(self.generations[run.generation].model),
                downloaded=self.dataset_of(run.selection),
            )
            for run in self.main
            if self._models[run.model].kind == "local"
        ]

    def signal_shards(self, run: Run, signal: str, limit: int | None = None) -> list[str]:
        spec = self._specs.signal(self.generations[run.generation], signal)
        helper = spec.helper if SIGNALS[signal][1] == "tagger" else self._downloaded(spec.helper)
        settings = [
            helper.identity,
            helper.dtype,
            spec.samples,
            run.generation,
            SIGNAL_VERSIONS[signal],
        ]
        unusual = spec.with_question != (spec.wording.task == "qa")
        name = key(signal, *settings, *[spec.with_question] * unusual)
        self.signals[name] = spec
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
                d.name: self.detector_spec(run, d) for d in self.study.detectors if d.limit == limit
            }
            columns = {name: key(spec.method, spec.model_dump()) for name, spec in specs.items()}
            signals = {signal for spec in specs.values() for signal in scorer_of(spec).signals}
            scoring = ScoringSpec(
                stored=self.stored(run, signals, limit),
                detectors={columns[name]: spec for name, spec in specs.items()},
                samples=self.study.sampling.samples,
            )
            job = key(run.selection.partition("_")[0], scoring.model_dump())
            self.scorings[job] = scoring
            places |= {name: (f"{WORK}/scores/{job}.parquet", columns[name]) for name in specs}
        return places

    def detector_spec(self, run: Run, detector: Detector) -> DetectorSpec:
        model = self._models[run.model]
        spec = self._specs.detector(model, detector)
        method = scorer_of(spec).method
        if not (method.background and method.fit):
            return spec
        names = self.study.background(detector, model, self._datasets[run.dataset])
        background = [
            self.stored(other, method.fit.signals)
            for other in self.main
            if other.model == run.model and other.dataset in names
        ]
        return spec.model_copy(update={"background": background})

    def labels_of(self, run: Run) -> list[Label]:
        return completing.labels_of(self.study, self._datasets[run.dataset])

    def quality_of(self, run: Run, label: Label) -> str:
        """The threshold is applied later, so changing it runs no model."""
        name = label.kind
        if source := self.study.model_of(label):
            dtype = "float32" if name == "semantic" else self.study.helpers.dtype or "auto"
            device = self.generations[run.generation].model.device
            model = self._downloaded(self._specs.model(source, dtype=dtype, device=device))
            name = f"{name}_{digest(model.identity, *[dtype] * (name != 'semantic'))}"
            self.labellers[name] = LabelSpec(method=label.kind, model=model)
        return f"{WORK}/quality/{run.key}/{name}.parquet"


def _model_key(model: ModelSpec, *settings: object) -> str:
    hint = "folder" if model.fingerprint else model.source.rpartition("/")[2]
    return key(hint, model.identity, *settings)
