"""Group the signals that one model computes into few jobs, each of which loads that model once.

Snakemake deletes a job's outputs before it runs, so a job with an output for each signal would lose
the finished ones whenever another was added. A batch therefore writes its shards itself, and keeps
those that exist. Its only output is a receipt, for which the readers of those shards wait.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from secondguess.jobspec import ModelSpec, SignalShard
from secondguess.keys import key
from secondguess.planning.resources import Demand, nominal_parameters
from secondguess.planning.work import WORK, Run, Work
from secondguess.planning.workload import lengths_of, signal_tokens
from secondguess.records import SIGNALS

_LONGEST_SECONDS = 40 * 60  # of computing, unless a single shard takes longer


@dataclass(frozen=True)
class Batch:
    """Signals of one model, for consecutive shards of one run."""

    role: str
    run: Run
    shards: list[SignalShard]
    tokens: float

    @property
    def model(self) -> ModelSpec:
        return self.shards[0].spec.helper

    @cached_property
    def receipt(self) -> str:
        name = key(self.run.selection.partition("_")[0], sorted(s.path for s in self.shards))
        return f"{WORK}/batches/{self.role}/{name}.json"

    @property
    def answers(self) -> list[str]:
        return sorted({shard.answers for shard in self.shards})

    @property
    def claims(self) -> list[str]:
        return sorted({shard.claims for shard in self.shards if shard.claims})

    def is_stored(self) -> bool:
        files = [*self.answers, *self.claims, *(shard.path for shard in self.shards)]
        return all(Path(file).exists() for file in files)


def _packed(
    work: Work, role: str, run: Run, groups: Iterable[list[SignalShard]]
) -> Iterator[Batch]:
    """Go by the model's name and not by its download, so that every job plans the same batches."""
    spec = work.generations[run.generation]
    scored = spec.sampling.model_copy(update={"samples": run.samples})  # a sweep draws more
    spec = spec.model_copy(update={"sampling": scored})
    lengths = lengths_of(spec, work.characters.get(run.selection), generous=True)
    shards: list[SignalShard] = []
    tokens = 0.0
    for group in groups:
        model = group[0].spec.helper
        more = sum(shard.count * signal_tokens(shard.spec, lengths) for shard in group)
        together = Demand(model, model.device != "cpu", 0, tokens + more)
        seconds = together.computing_seconds(nominal_parameters(model.source, role))
        if shards and seconds > _LONGEST_SECONDS:
            yield Batch(role, run, shards, tokens)
            shards, tokens = [], 0.0
        shards, tokens = [*shards, *group], tokens + more
    yield Batch(role, run, shards, tokens)


def batches_of(work: Work) -> dict[str, Batch]:
    """Return a study's batches by their receipts. The tagger needs no GPU, and is in none."""
    groups: dict[tuple[str, Run, bool], dict[str, list[SignalShard]]] = {}
    for run, shard in work.signal_jobs.values():
        if (role := SIGNALS[shard.spec.signal][1]) != "tagger":
            # Features stay apart, or adding any other signal would train the detectors again.
            by_answers = groups.setdefault((role, run, bool(shard.spec.parts)), {})
            by_answers.setdefault(shard.answers, []).append(shard)
    return {
        batch.receipt: batch
        for (role, run, _), by_answers in groups.items()
        for batch in _packed(work, role, run, by_answers.values())
    }


def awaited_receipts(batches: Iterable[Batch]) -> dict[str, str]:
    """Map each shard to the receipt that its readers wait for, unless other jobs stored them all.

    A receipt for files that have since been deleted is removed, so that its job runs again.
    """
    awaited: dict[str, str] = {}
    for batch in batches:
        if not batch.is_stored():
            Path(batch.receipt).unlink(missing_ok=True)
        elif not Path(batch.receipt).exists():
            continue
        awaited |= {shard.path: batch.receipt for shard in batch.shards}
    return awaited
