"""What a study runs: its jobs, and where each result will be."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from secondguess.config import Label
from secondguess.config.resolved import ResolvedStudy
from secondguess.config.specs import DetectorSpec, GenerationSpec, ModelSpec, SignalShard, Stored
from secondguess.models.checkpoints import Size
from secondguess.pipeline.cost import Demand, nominal_parameters, recorded_size
from secondguess.pipeline.work import Run, record_of


@dataclass(frozen=True)
class Job:
    """One job of a rule.

    Snakemake deletes a job's outputs before it runs it. So a job that fills many shards `writes`
    them itself and keeps those that exist. Its output is a receipt, for which their readers wait.
    """

    rule: str
    spec: Any  # what its script is given
    inputs: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    demand: Demand | None = None  # if it runs a model
    # None if the output's path says all that determines it. Otherwise it runs again when these
    # settings change, or the code that its script or these `modules` import.
    tracked: object = None
    modules: tuple[str, ...] = ()
    # Files that it takes rows over from. It waits for them, but they determine nothing.
    twins: tuple[str, ...] = ()


@dataclass(frozen=True)
class Scores:
    """Where one detector's scores of one run will be, and what they are made from."""

    path: str
    column: str
    detector: DetectorSpec
    stored: Stored
    weights: str = ""  # the file of a trained detector


@dataclass(frozen=True)
class SweptScores:
    detector: str
    setting: float | None  # None if the file has a column for each layer, as `VariantsSpec` says
    scores: Scores


@dataclass(frozen=True)
class SeedScores:
    seed: int
    run: Run
    scores: Mapping[str, Scores]
    nested: Mapping[str, Scores]  # of the trained variants of grids, as `train_nested` gives them


@dataclass(frozen=True)
class Plan:
    study: ResolvedStudy
    jobs: Mapping[str, Job]  # by each one's first output
    downloads: Mapping[str, tuple[ModelSpec, str]]  # each model and its role, by its record
    runs: Mapping[Run, GenerationSpec]  # all that are answered
    scores: Mapping[Run, Mapping[str, Scores]]  # by detector, for the runs that are scored
    qualities: Mapping[Run, Mapping[str, str]]  # the files of answers' qualities, by label
    verdicts: Mapping[Run, list[str]]  # a judge's replies about claims
    signals: Mapping[str, SignalShard]  # by path
    sweeps: list[tuple[str, Run, SweptScores]]  # each with its axis and its labelled run
    transfers: list[tuple[Run, str]]  # what detectors learn from, and their scores elsewhere
    sample_qualities: Mapping[Run, tuple[Label, str]]  # where picks among samples are compared
    seeds: list[SeedScores]  # each seed's runs that have labels

    @property
    def answer_runs(self) -> list[Run]:
        return [run for run in self.scores if run.level == "answer"]

    @property
    def claim_runs(self) -> list[Run]:
        return [run for run in self.scores if run.level == "claim"]

    def size_of(self, model: ModelSpec, sizes: Mapping[str, Size] | None = None) -> Size:
        """Return a model's size: as downloaded, as `sizes` has it by record, or by its name."""
        record = record_of(model)
        for known in (recorded_size(record), (sizes or {}).get(record)):
            if known and known.parameters:
                return known
        return Size(nominal_parameters(model.source, self.downloads[record][1]))

    def parameters_of(self, model: ModelSpec) -> float:
        return self.size_of(model).parameters

    def sized(
        self, demand: Demand, sizes: Mapping[str, Size] | None = None
    ) -> tuple[Demand, float]:
        """Return a demand that knows how its model is packed, and that model's parameters."""
        size = self.size_of(demand.model, sizes)
        return replace(demand, packed_bytes=size.packed_bytes), size.parameters
