"""The jobs of a study, and the keys by which studies share their results.

A key holds the settings that determine an artifact, and never the study's name, its `limit`, or
where a job runs. A setting added later must stay out of the key while it has its default.
"""

import os
import re
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from secondguess.config import Dataset, Detector, Label, Model, Study, parse_study
from secondguess.data import selection
from secondguess.detectors.catalog import find
from secondguess.errors import UserError
from secondguess.jobspec import DetectorSpec, GenerationSpec, ModelSpec, SelectionSpec, SignalSpec
from secondguess.keys import digest, key
from secondguess.planning.fingerprints import folder_fingerprint
from secondguess.records import SIGNALS

# Raise one when its stage's output changes. tests/test_golden.py fails if you forget.
GENERATION_VERSION = 1
SIGNAL_VERSIONS = dict.fromkeys(SIGNALS, 1)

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


class Plan:
    """Checks a study whole, then maps each wildcard's value to the spec of its job."""

    def __init__(self, config: Any) -> None:
        self.study: Study = parse_study(config)
        self.downloads: dict[str, ModelSpec] = {}
        self.selections: dict[str, SelectionSpec] = {}
        self.generations: dict[str, GenerationSpec] = {}
        self.signals: dict[str, SignalSpec] = {}
        self.generation_of: dict[str, str] = {}  # by the key of a signal
        self.detectors: dict[str, DetectorSpec] = {}
        self.encoders: dict[str, ModelSpec] = {}
        self.runs: dict[str, Run] = {}
        self._fingerprints: dict[str, str | None] = {}

        study = self.study
        for detector in study.detectors:
            self._check(detector)
        slices = {dataset.name: self._slice(dataset) for dataset in study.datasets}
        self.main: list[Run] = []
        self.resampled: list[tuple[str, float, Run]] = []  # the sweeps that sample again
        for model in study.models:
            for dataset, chosen in slices.items():
                swept = (model.name, dataset) == study.swept[:2]
                samples = max([study.sampling.samples, *(study.sweeps.samples if swept else [])])
                self.main.append(self._run(model, dataset, chosen, samples=samples))
                if swept:
                    self.swept = self.main[-1]
                    self._add_sweeps(model, dataset, chosen)
        # Resolve every helper now, so that a missing one stops the run before any job.
        for run in self.main:
            for detector in study.detectors:
                self.scores_of(run, detector)
        for run in self.runs.values():
            for label in study.labels:
                self.quality_of(run, label)

    def _check(self, detector: Detector) -> None:
        try:
            scorer = find(detector.kind)
            scorer.bind(detector.options)
            if scorer.samples > self.study.sampling.samples:
                raise UserError(f"it needs `sampling.samples` of at least {scorer.samples}.")
        except UserError as error:
            raise UserError(f"detectors: {detector.name}: {error}") from None

    def _slice(self, dataset: Dataset) -> tuple[str, tuple[str, ...]]:
        data_dir = self.study.data_dir or os.environ.get("SECONDGUESS_DATA_DIR")
        spec = selection.resolve(dataset, data_dir)
        content: object
        if spec.path:
            questions = selection.local_questions(spec)
            count, content = len(questions), [astuple(question) for question in questions]
        else:
            count, content = selection.hub_count(spec), [spec.builtin, spec.ids, spec.offset]
        if count == 0:
            raise UserError(
                f"datasets: {dataset.name} has no questions left. Check `offset` and `ids`."
            )
        count = min(count, dataset.limit or self.study.limit or count)
        name = key(spec.builtin or "file", content)
        self.selections[name] = spec
        size = self.study.shard_size
        return name, tuple(f"{row}-{min(row + size, count)}" for row in range(0, count, size))

    def _add_sweeps(self, model: Model, dataset: str, chosen: tuple[str, tuple[str, ...]]) -> None:
        for axis in ("temperature", "top_k"):
            for value in sorted(set(getattr(self.study.sweeps, axis))):
                own = value == getattr(self.study.sampling, axis)
                run = self.swept if own else self._run(model, dataset, chosen, **{axis: value})
                self.resampled.append((axis, value, run))

    def _run(
        self, model: Model, dataset: str, chosen: tuple[str, tuple[str, ...]], **changed: float
    ) -> Run:
        study = self.study
        spec = GenerationSpec(
            model=self._model(model.source, **model.model_dump(exclude={"name", "path"})),
            prompt=study.prompt,
            sampling=study.sampling.model_copy(update=changed),
            seed=study.seed,
        )
        settings = spec.model_dump(exclude={"model"})
        name = _model_key(spec.model, spec.model.dtype, settings, GENERATION_VERSION)
        self.generations[name] = spec
        run = Run(model.name, dataset, name, *chosen)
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

    def signal_shards(self, run: Run, signal: str) -> list[str]:
        generator = self.generations[run.generation].model
        helpers, role = self.study.helpers, SIGNALS[signal][1]
        dtype = "float32" if role == "embedding" else helpers.dtype or generator.dtype
        helper = self._model(getattr(helpers, role), dtype=dtype, device=generator.device)
        samples = self.study.sampling.samples
        name = key(signal, helper.identity, dtype, samples, run.generation, SIGNAL_VERSIONS[signal])
        self.signals[name] = SignalSpec(
            signal=signal, helper=helper, generator=generator, samples=samples
        )
        self.generation_of[name] = run.generation
        return run.shards_in(f"signals/{name}")

    def signals_for(self, run: Run, method: str) -> dict[str, list[str]]:
        return {signal: self.signal_shards(run, signal) for signal in find(method).signals}

    def scores_of(self, run: Run, detector: Detector) -> str:
        samples = self.study.sampling.samples
        spec = DetectorSpec(method=detector.kind, options=detector.options, samples=samples)
        name = key(spec.method, spec.model_dump(), self.signals_for(run, spec.method))
        self.detectors[name] = spec
        return f"{WORK}/scores/{run.key}/{name}.parquet"

    def quality_of(self, run: Run, label: Label) -> str:
        """The threshold is applied later, so changing it runs no model."""
        name = label.kind
        if source := self.study.encoder_of(label):
            encoder = self._model(source, device=self.generations[run.generation].model.device)
            name = f"{name}_{digest(encoder.identity)}"
            self.encoders[name] = encoder
        return f"{WORK}/quality/{run.key}/{name}.parquet"


def _model_key(model: ModelSpec, *settings: object) -> str:
    hint = "folder" if model.fingerprint else model.source.rpartition("/")[2]
    return key(hint, model.identity, *settings)
