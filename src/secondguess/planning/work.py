"""The costly files that studies share, and the keys by which they share them.

A key holds the settings that determine an artifact, and never the study's name, its `limit`, or
where a job runs. A setting added later must stay out of the key while it has its default.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from secondguess.config import Dataset, Label, Model, Study, parse_study
from secondguess.jobspec import GenerationSpec, LabelSpec, ModelSpec, SignalSpec, Stored
from secondguess.keys import digest, key
from secondguess.planning import completing
from secondguess.planning.slicing import Slices
from secondguess.planning.specs import Specs
from secondguess.records import SIGNALS, reads_claims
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
    samples: int  # that are scored; a sweep may draw more
    split: str = ""  # the key of its claims, if it is those that are scored

    @property
    def key(self) -> str:
        return key(self.selection.partition("_")[0], self.generation, self.selection, self.ranges)

    @property
    def count(self) -> int:
        return int(self.ranges[-1].partition("-")[2])

    @property
    def questions(self) -> list[str]:
        return self.shards_in("questions")

    @property
    def shards(self) -> list[str]:
        return self.shards_in(f"generation/{self.generation}")

    @property
    def claims(self) -> list[str]:
        return self.shards_in(f"claims/{self.split}") if self.split else []

    def shards_in(self, folder: str) -> list[str]:
        return [f"{WORK}/{folder}/{self.selection}/{rows}.parquet" for rows in self.ranges]

    def first(self, count: int | None) -> "Run":
        if count is None:
            return self
        bounds = (map(int, rows.split("-")) for rows in self.ranges)
        return replace(self, ranges=tuple(f"{a}-{min(b, count)}" for a, b in bounds if a < count))


class Work:
    """Notes the spec behind every key that it hands out, for the rule whose wildcard that is."""

    def __init__(self, config: Any) -> None:
        self._slices = Slices(parse_study(config))
        self.given = self._slices.study
        self.study: Study = completing.completed(self.given)
        self.specs = Specs(self.study)
        self.models = {model.name: model for model in self.study.models}
        self.datasets = {dataset.name: dataset for dataset in self.study.datasets}
        self.downloads: dict[str, ModelSpec] = {}
        self.selections = self._slices.selections
        self.characters = self._slices.characters
        self.generations: dict[str, GenerationSpec] = {}
        self.signals: dict[str, SignalSpec] = {}
        self.answers_of: dict[str, str] = {}  # the generation shard that a signal's shard reads
        self.claims_of: dict[str, str] = {}  # likewise, if it reads claims
        self.labellers: dict[str, LabelSpec] = {}
        self.runs: dict[str, Run] = {}

    def generation_key(self, spec: GenerationSpec) -> str:
        keyed = {"prompt", "sampling", "seed", *["wording"] * (spec.wording != QA)}
        settings = spec.model_dump(include=keyed, exclude_none=True)
        # An endpoint's and a file's `dtype` is only their helpers'.
        dtype = spec.model.dtype if spec.model.kind == "local" else spec.model.kind
        return _model_key(self._downloaded(spec.model), dtype, settings, GENERATION_VERSION)

    def run(
        self, model: Model, dataset: Dataset, first: int | None = None, **changed: float
    ) -> Run:
        spec = self.specs.generation(model, dataset, **changed)
        self.generations[name := self.generation_key(spec)] = spec
        samples = (spec if dataset.has_claims else self.study).sampling.samples
        run = Run(model.name, dataset.name, name, *self._slices.of(model, dataset), samples)
        run = self.runs[run.first(first).key] = run.first(first)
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

    def signal_shards(
        self, run: Run, signal: str, limit: int | None = None, parts: Sequence[str] = ()
    ) -> list[str]:
        dataset = self.datasets[run.dataset]
        spec = self.specs.signal(self.generations[run.generation], signal, dataset, parts)
        spec = spec.model_copy(update={"samples": run.samples})
        helper = spec.helper if SIGNALS[signal][1] == "tagger" else self._downloaded(spec.helper)
        settings = [
            helper.identity,
            helper.dtype,
            spec.samples,
            run.generation,
            SIGNAL_VERSIONS[signal],
        ]
        unusual = spec.with_question != (spec.wording.task == "qa")
        further = [
            *[spec.with_question] * unusual,
            *spec.parts,
            *[run.split] * reads_claims(signal),
        ]
        self.signals[name := key(signal, *settings, *further)] = spec
        shards = run.first(limit).shards_in(f"signals/{name}")
        self.answers_of |= zip(shards, run.shards, strict=False)
        self.claims_of |= zip(shards, run.claims * reads_claims(signal), strict=False)
        return shards

    def stored(
        self, run: Run, signals: Iterable[str], limit: int | None = None, parts: Sequence[str] = ()
    ) -> Stored:
        count = len(run.first(limit).ranges)
        return Stored(
            shards=run.shards[:count],
            signals={name: self.signal_shards(run, name, limit, parts) for name in sorted(signals)},
            limit=limit,
            claims=run.claims[:count],
        )

    def labels_of(self, run: Run) -> list[Label]:
        return completing.labels_of(self.study, self.datasets[run.dataset])

    def quality_of(self, run: Run, label: Label) -> str:
        """The threshold is applied later, so changing it runs no model."""
        name = label.kind
        if source := self.study.model_of(label):
            dtype = "float32" if name == "semantic" else self.study.helpers.dtype or "auto"
            device = self.generations[run.generation].model.device
            model = self._downloaded(self.specs.model(source, dtype=dtype, device=device))
            name = f"{name}_{digest(model.identity, *[dtype] * (name != 'semantic'))}"
            self.labellers[name] = LabelSpec(method=label.kind, model=model)
        return f"{WORK}/quality/{run.key}/{name}.parquet"


def _model_key(model: ModelSpec, *settings: object) -> str:
    hint = "folder" if model.fingerprint else model.source.rpartition("/")[2]
    return key(hint, model.identity, *settings)
