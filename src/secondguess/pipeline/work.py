"""The costly files that studies share, and the keys by which they share them.

A key holds the settings that determine an artifact, and never the study's name, its `limit`, or
where a job runs. A setting added later must stay out of the key while it has its default.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from secondguess.config.resolved import Slice
from secondguess.config.specs import CHAT_KEYS, GenerationSpec, ModelSpec, SelectionSpec, SignalSpec
from secondguess.records import Level
from secondguess.signals.plugins import parts_of
from secondguess.signals.registry import OWN, SIGNALS
from secondguess.storage.keys import key
from secondguess.tasks.extraction import EXTRACTION_VERSION
from secondguess.tasks.qa import QA
from secondguess.tasks.registry import TASKS

# Raise one when its stage's output changes. The golden tests fail if you forget.
GENERATION_VERSION, CLAIMS_VERSION = 1, 1
WORK = "results/work"


@dataclass(frozen=True)
class Run:
    """One model's answers to one dataset, under one sampling setting."""

    model: str
    dataset: str
    generation: str  # key
    selection: str  # key
    hint: str  # for people, in the names of its files
    bounds: tuple[tuple[int, int], ...]  # each shard's first row, and the one after its last
    samples: int  # that are scored; a sweep may draw more
    split: str = ""  # the key of its claims, if it is those that are scored

    @property
    def _ranges(self) -> list[str]:
        return [f"{start}-{stop}" for start, stop in self.bounds]

    @property
    def key(self) -> str:
        return key(self.hint, self.generation, self.selection, self._ranges)

    @property
    def level(self) -> Level:
        return "claim" if self.split else "answer"

    @property
    def counts(self) -> list[int]:
        return [stop - start for start, stop in self.bounds]

    @property
    def count(self) -> int:
        return sum(self.counts)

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
        return [f"{WORK}/{folder}/{self.selection}/{rows}.parquet" for rows in self._ranges]

    def first(self, count: int | None) -> "Run":
        if count is None:
            return self
        return replace(self, bounds=tuple((a, min(b, count)) for a, b in self.bounds if a < count))


def bounds_of(questions: Slice, size: int) -> tuple[tuple[int, int], ...]:
    return tuple((row, min(row + size, questions.count)) for row in range(0, questions.count, size))


def _model_key(model: ModelSpec, *settings: object) -> str:
    hint = "folder" if model.fingerprint else model.source.rpartition("/")[2]
    return key(hint, model.identity, *settings)


def generation_key(spec: GenerationSpec) -> str:
    keyed = {"prompt", "sampling", "seed"} | (set() if spec.wording == QA else {"wording"})
    # The `dtype` of a model that is not local is only its helpers'.
    dtype = spec.model.dtype if spec.model.is_local else spec.model.backend
    settings = spec.model_dump(include=keyed, exclude_none=True)
    if not spec.sampling.stop:
        settings["sampling"].pop("stop", None)
    settings |= spec.model.model_dump(include=CHAT_KEYS, exclude_none=True)
    return _model_key(spec.model, dtype, settings, GENERATION_VERSION)


def signal_key(spec: SignalSpec, run: Run, reads: Sequence[str] = ()) -> str:
    """`reads` are the keys of the signals that a user's function reads."""
    kind, helper = SIGNALS[spec.signal], spec.helper
    settings = [helper.identity, helper.dtype, spec.samples, run.generation, kind.version]
    if spec.with_question == TASKS[spec.wording.task].rewrites_input:  # which is not the default
        settings.append(spec.with_question)
    settings += spec.parts
    if spec.extraction:
        settings.append([spec.extraction.pattern, EXTRACTION_VERSION])
    if kind.cuts_sentences:
        settings.append(spec.language)
    if kind.has_windows:
        settings.append(spec.windows)
    if spec.classifier:
        settings.append([spec.classifier.layout, spec.classifier.supported])
    if kind.role in {"reader", "judge"}:
        settings.append(helper.model_dump(include=CHAT_KEYS, exclude_none=True))
    if kind.level == "claim":
        settings.append(run.split)
    if spec.signal.startswith(OWN):  # Its file may move, so the path stays out.
        _, role, name, options = parts_of(spec.signal)
        return key(name, role, name, options, spec.code, spec.seed, reads, *settings)
    return key(spec.signal, *settings)


def record_of(model: ModelSpec) -> str:
    """Return the file in which a model's download notes its revision and its size."""
    return f"{WORK}/models/{_model_key(model)}.json"


def download_of(selection: SelectionSpec) -> str:
    """Return the file that holds a selection's questions, unless they are local."""
    return f"{WORK}/datasets/{selection.download}.parquet"


def benchmark_of(output: str) -> str:
    """Return the file that says how long an output took."""
    return f"{WORK}/benchmarks/{output.removeprefix(f'{WORK}/').rpartition('.')[0]}.tsv"
