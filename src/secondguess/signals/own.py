"""Run users' functions with the model loaded, batch by batch, and store their results."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from secondguess.config.specs import SignalShard, SignalSpec
from secondguess.errors import UserError
from secondguess.models.toolkit import Toolkit
from secondguess.plugins import loading
from secondguess.records import Generation, Origin, OwnResult, Signal
from secondguess.signals.plugins import Computation, computation_of, parts_of
from secondguess.signals.registry import SIGNALS
from secondguess.storage import store
from secondguess.storage.keys import digest
from secondguess.storage.shards import (
    ShardFolder,
    read_first,
    read_signal,
    signal_basis,
    with_cells,
)
from secondguess.storage.twins import answer_basis
from secondguess.tasks.extraction import with_final_answers

if TYPE_CHECKING:
    from secondguess.signals.passes.helpers import Helpers

# A batch's states are in memory at once. For an 8B model, these tokens take 1.1 GB.
_BATCH_ANSWERS, _BATCH_TOKENS = 64, 2048


@dataclass
class Task:
    """One function, for the answers at the indices in `wanted`."""

    computation: Computation
    wanted: Collection[int]
    given: Mapping[str, Sequence[Signal]]  # the signals that it reads, for all answers
    results: dict[int, OwnResult] = field(default_factory=dict)
    fault: UserError | None = None
    passes: int = 0
    seconds: float = 0


def helpers_of(toolkit: Toolkit, spec: SignalSpec) -> "Helpers":
    from secondguess.signals.passes.helpers import Helpers

    return Helpers(toolkit, spec)


def _batches(indices: Iterable[int], generations: Sequence[Generation]) -> Iterator[list[int]]:
    batch: list[int] = []
    tokens = 0
    for index in indices:
        length = len(generations[index].greedy.tokens)
        if batch and (len(batch) == _BATCH_ANSWERS or tokens + length > _BATCH_TOKENS):
            yield batch
            batch, tokens = [], 0
        batch.append(index)
        tokens += length
    if batch:
        yield batch


def _run(task: Task, indices: list[int], answers: Sequence[Generation], helpers: "Helpers") -> None:
    """If a batch fails, run its answers one by one to find the question."""
    from secondguess.models.hardware import is_out_of_memory

    given = [{name: found[index] for name, found in task.given.items()} for index in indices]
    try:
        results = task.computation.run(helpers, [answers[index] for index in indices], given)
    except UserError as error:
        was_too_large = len(indices) > 1 and is_out_of_memory(error.__cause__ or error)
        fault = None if was_too_large else error
    else:
        task.results |= zip(indices, results, strict=True)
        return
    for index in indices if len(indices) > 1 else []:
        _run(task, [index], answers, helpers)
        if task.fault:
            # Code that cannot take a single answer must not hide what was wrong with the batch.
            if fault is None or type(fault.__cause__) is type(task.fault.__cause__):
                return
            break
    if fault:  # If it fails only on several answers at once, a rerun must say so again.
        task.fault = fault
        task.results = {i: result for i, result in task.results.items() if i not in indices}


def run_tasks(
    tasks: Collection[Task],
    generations: Sequence[Generation],
    helpers: "Helpers",
    progress: Callable[[int], object] = lambda answers: None,
) -> None:
    """Fill in the tasks' results. One that fails gets its `fault`, and the others go on."""
    import torch

    for batch in _batches(sorted({i for task in tasks for i in task.wanted}), generations):
        for task in (task for task in tasks if not task.fault):
            own = [index for index in batch if index in task.wanted]
            task.results |= {i: OwnResult() for i in own if not generations[i].greedy.text}
            if answered := [index for index in own if index not in task.results]:
                helpers.passes, started = 0, time.perf_counter()
                with torch.inference_mode():
                    _run(task, answered, generations, helpers)
                task.passes += max(helpers.passes, len(answered))
                task.seconds += time.perf_counter() - started
        helpers.forget()
        progress(len(batch))


@dataclass(frozen=True)
class OwnSignals:
    """These are a checker's own signals, which it computes in memory."""

    computations: Mapping[str, Computation]  # by name
    toolkit: Toolkit
    spec: SignalSpec

    @classmethod
    def named(cls, names: Iterable[str], toolkit: Toolkit, spec: SignalSpec) -> "OwnSignals":
        return cls({name: computation_of(name) for name in names}, toolkit, spec)

    @cached_property
    def _helpers(self) -> "Helpers":
        return helpers_of(self.toolkit, self.spec)

    def compute(
        self, generations: Sequence[Generation], given: Mapping[str, Sequence[Signal]]
    ) -> dict[str, Sequence[Signal]]:
        """Return each one's results. `given` has the built-in signals."""
        found, rows = dict(given), range(len(generations))
        read = {name for one in self.computations.values() for name in one.needs}
        for is_read in (True, False):
            tasks = {
                name: Task(one, rows, {other: found[other] for other in one.needs})
                for name, one in self.computations.items()
                if (name in read) == is_read
            }
            run_tasks(tasks.values(), generations, self._helpers)
            for name, task in tasks.items():
                if task.fault:
                    raise task.fault
                found[name] = [task.results[row] for row in rows]
        return {name: found[name] for name in self.computations}


class _Due:
    """This is a shard to write, with the answers that it describes."""

    def __init__(self, shard: SignalShard, generations: Sequence[Generation]) -> None:
        self.shard, self.generations = shard, generations[: shard.count]
        self.answers = [*map(signal_basis, self.generations)]
        self.bases = [
            digest(own, found.id, found.row if shard.questions else "")
            for own, found in zip(self.answers, self.generations, strict=True)
        ]
        self.known: dict[str, dict[str, Any]] = {}  # rows that it takes over, by basis

    @property
    def is_stored(self) -> bool:
        path = self.shard.path
        return Path(path).exists() and store.read_column([path], "basis") == self.bases

    def take_over(self, twin: tuple[str, str, int], revision: str) -> None:
        """Take another seed's rows, wherever its greedy answer is the same."""
        answers, path, samples = twin
        others, rows = read_first(answers, samples, len(self.bases)), store.read_table(path)
        for index, (other, row) in enumerate(zip(others, rows.to_pylist(), strict=True)):
            is_current = (row["answers"], row["origin"]["revision"]) == (
                signal_basis(other),
                revision,
            )
            if is_current and answer_basis(other) == answer_basis(self.generations[index]):
                own = {"basis": self.bases[index], "answers": self.answers[index]}
                self.known[self.bases[index]] = row | own


class _Filler:
    """A filler writes the shards of all functions, for one shard of answers after another."""

    def __init__(self, toolkit: Toolkit, shards: Sequence[SignalShard]) -> None:
        self._toolkit, self._folders = toolkit, cache(ShardFolder)
        specs = {shard.spec.signal: shard.spec for shard in shards}
        self._computations = {name: computation_of(name) for name in specs}
        for name, found in self._computations.items():  # before the model is loaded
            if found.plugin.fault:
                raise UserError(found.plugin.fault)
            loading.load(parts_of(name)[0]).check_unchanged(found.plugin, specs[name].code)
        seeded = max(specs.values(), key=lambda spec: spec.seed is not None)
        self._helpers = cache(lambda: helpers_of(toolkit, seeded))

    def _folder(self, due: _Due) -> ShardFolder:
        return self._folders(Path(due.shard.path).parents[1])

    def _task(self, due: _Due) -> Task:
        shard, revision = due.shard, self._toolkit.revision
        missing = self._folder(due).missing(due.bases, revision)
        given = {
            name: read_signal(SIGNALS[name].record, path, due.generations)
            for name, path in shard.reads.items()
        }
        wanted = {index for index in missing if due.bases[index] not in due.known}
        return Task(self._computations[shard.spec.signal], wanted, given)

    def fill(self, shards: Sequence[SignalShard]) -> None:
        from secondguess.runtime.progress import progress_bar

        first = shards[0]
        generations = read_first(first.answers, first.spec.samples, max(s.count for s in shards))
        for questions in {shard.questions for shard in shards} - {""}:
            generations = with_cells(generations, questions)
        tasks: dict[_Due, Task] = {}
        for due in (_Due(shard, generations) for shard in shards):
            if not due.is_stored:
                if due.shard.twin:
                    due.take_over(due.shard.twin, self._toolkit.revision)
                tasks[due] = self._task(due)
        if count := len({index for task in tasks.values() for index in task.wanted}):
            extraction = next(filter(None, (shard.spec.extraction for shard in shards)), None)
            generations = [with_final_answers(found, extraction) for found in generations]
            helpers = self._helpers()
            with progress_bar(f"Reading {count} answers", count, delay=5) as progress:
                run_tasks(tasks.values(), generations, helpers, progress.update)
        for due, task in tasks.items():
            self._write(due, task)
        for task in tasks.values():
            if task.fault:
                raise task.fault

    def _write(self, due: _Due, task: Task) -> None:
        """Of a function that failed, keep the finished rows where the next run takes them over."""
        path, indices = Path(due.shard.path), [*range(len(due.bases))]
        if task.fault:
            indices = sorted(task.results)
            path = path.parents[1] / f"unfinished/{digest(due.bases, indices)}.parquet"
        count = max(len(task.results), 1)

        def computed(rows: list[int]) -> tuple[list[OwnResult], Origin]:
            origin = self._toolkit.origin(time.perf_counter() - task.seconds, count)
            new = (indices[row] for row in rows)
            results = [replace(task.results[index], answers=due.answers[index]) for index in new]
            return results, replace(origin, inputs=task.passes / count)

        if indices:
            bases = [due.bases[index] for index in indices]
            self._folder(due).fill(path, bases, self._toolkit.revision, computed, (), due.known)
        store.write_seconds(due.shard.timing, task.seconds)


def fill_own(shards: Sequence[SignalShard], toolkit: Toolkit) -> None:
    """Write each shard as soon as it is whole. The model loads only if a row is missing."""
    filler = _Filler(toolkit, shards)
    by_answers: dict[str, list[SignalShard]] = {}
    for shard in shards:
        by_answers.setdefault(shard.answers, []).append(shard)
    for group in by_answers.values():
        # A detector that reads a signal waits for it. All the rest share their passes.
        read = {path for shard in group for path in shard.reads.values()}
        early = [shard for shard in group if shard.path in read]
        for part in filter(None, (early, [shard for shard in group if shard.path not in read])):
            filler.fill(part)
