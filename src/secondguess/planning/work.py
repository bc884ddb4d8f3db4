"""The costly files that studies share, and the keys by which they share them.

A key holds the settings that determine an artifact, and never the study's name, its `limit`, or
where a job runs. A setting added later must stay out of the key while it has its default.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any

from secondguess.config import Dataset, Label, Model, Study, parse_study
from secondguess.jobspec import (
    GenerationSpec,
    LabelSpec,
    ModelSpec,
    SignalShard,
    SignalSpec,
    Stored,
)
from secondguess.keys import digest, key
from secondguess.planning import completing, corrections
from secondguess.planning.slicing import Slices
from secondguess.planning.specs import Specs
from secondguess.records import SIGNALS, reads_claims
from secondguess.wording import QA

# Raise one when its stage's output changes. tests/test_golden.py fails if you forget.
GENERATION_VERSION = 1
SIGNAL_VERSIONS = dict.fromkeys(SIGNALS, 1)

WORK = "results/work"
_LABEL_ROLES = {"semantic": "embedding", "nli": "nli", "judge": "generator"}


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
    def counts(self) -> list[int]:
        """How many questions each shard has."""
        bounds = (map(int, rows.split("-")) for rows in self.ranges)
        return [stop - start for start, stop in bounds]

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
        self.signal_jobs: dict[str, tuple[Run, SignalShard]] = {}  # by the shard that each writes
        self.labellers: dict[str, LabelSpec] = {}
        self.labelling: dict[str, tuple[Run, LabelSpec]] = {}  # likewise, if a model labels
        self._roles: dict[str, str] = {}
        self._current: dict[str, str] = {}
        self.runs: dict[str, Run] = {}

    def generation_key(self, spec: GenerationSpec) -> str:
        keyed = {"prompt", "sampling", "seed", *["wording"] * (spec.wording != QA)}
        settings = spec.model_dump(include=keyed, exclude_none=True)
        # An endpoint's and a file's `dtype` is only their helpers'.
        dtype = spec.model.dtype if spec.model.kind == "local" else spec.model.kind
        return _model_key(
            self._downloaded(spec.model, "generator"), dtype, settings, GENERATION_VERSION
        )

    def run(
        self, model: Model, dataset: Dataset, first: int | None = None, **changed: float
    ) -> Run:
        spec = self.specs.generation(model, dataset, **changed)
        name = self.answers_key(f"generation/{self.generation_key(spec)}", spec.model)
        self.generations[name] = spec
        samples = (spec if dataset.has_claims else self.study).sampling.samples
        run = Run(model.name, dataset.name, name, *self._slices.of(model, dataset), samples)
        run = self.runs[run.first(first).key] = run.first(first)
        return run

    def _current_key(self, place: str, examine: corrections.Examine) -> str:
        if place not in self._current:
            self._current[place] = corrections.current_key(Path(WORK, place), examine)
        return self._current[place]

    def answers_key(self, folder: str, model: ModelSpec) -> str:
        """Return the key of a folder of answers, or its replacement if those lost text."""
        place, record = Path(WORK, folder), self.record_of(model)
        return self._current_key(
            folder, lambda: model.kind == "local" and corrections.lost_text(place, model, record)
        )

    def _has_fault(self, model: ModelSpec, output: str) -> bool | None:
        """Tell whether an earlier release got this signal or label of this model wrong."""
        if output == "statement":
            return corrections.has_closing_tokens(model, self.record_of(model))
        if output != "keywords" and self.role_of(model) in {"nli", "similarity"}:
            return corrections.doubled_separator(model, self.record_of(model))
        return False

    def _downloaded(self, model: ModelSpec, role: str) -> ModelSpec:
        self.downloads[name := _model_key(model)] = model
        self._roles.setdefault(name, role)
        return model

    def role_of(self, model: ModelSpec) -> str:
        """Return `generator` for a language model, and for a helper its key in `helpers`."""
        return self._roles[_model_key(model)]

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
        role = SIGNALS[signal][1]
        helper = spec.helper if role == "tagger" else self._downloaded(spec.helper, role)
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
        folder = f"signals/{key(signal, *settings, *further)}"
        name = self._current_key(folder, partial(self._has_fault, helper, signal))
        self.signals[name] = spec
        first, whole = run.first(limit), replace(run, split="")
        shards = first.shards_in(f"signals/{name}")
        claims = run.claims if reads_claims(signal) else repeat("")
        for path, answers, own, count in zip(
            shards, run.shards, claims, first.counts, strict=False
        ):
            if path not in self.signal_jobs:
                files = {"answers": answers, "claims": own, "timing": benchmark_of(path)}
                self.signal_jobs[path] = (
                    whole,
                    SignalShard(spec=spec, path=path, count=count, **files),
                )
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
        name, folder = label.kind, f"quality/{run.key}"
        if source := self.study.model_of(label):
            dtype = "float32" if name == "semantic" else self.study.helpers.dtype or "auto"
            device = self.generations[run.generation].model.device
            model = self.specs.model(source, dtype=dtype, device=device)
            self._downloaded(model, _LABEL_ROLES[label.kind])
            name = f"{name}_{digest(model.identity, *[dtype] * (name != 'semantic'))}"
            examine = partial(self._has_fault, model, label.kind)
            name = self._current_key(f"{folder}/{name}.parquet", examine)
            self.labellers[name] = LabelSpec(method=label.kind, model=model)
            self.labelling[f"{WORK}/{folder}/{name}.parquet"] = run, self.labellers[name]
        return f"{WORK}/{folder}/{name}.parquet"


def benchmark_of(output: str) -> str:
    """Return the file that says how long an output took."""
    return f"{WORK}/benchmarks/{output.removeprefix(f'{WORK}/').rpartition('.')[0]}.tsv"


def _model_key(model: ModelSpec, *settings: object) -> str:
    hint = "folder" if model.fingerprint else model.source.rpartition("/")[2]
    return key(hint, model.identity, *settings)
