"""Plan the jobs that compute signals from stored answers."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from secondguess.config.resolved import ResolvedStudy
from secondguess.config.specs import (
    SignalBatch,
    SignalShard,
    Stored,
)
from secondguess.pipeline import workload
from secondguess.pipeline.model_jobs import CurrentKey, ModelJobs
from secondguess.pipeline.plan import Job
from secondguess.pipeline.plugins import own_detectors
from secondguess.pipeline.work import (
    Run,
    benchmark_of,
    record_of,
    signal_key,
)
from secondguess.signals.plugins import computation_of
from secondguess.signals.registry import LANGUAGE_MODELS, OWN, SIGNALS

_SIGNAL_RULES = {
    "generator": "inspect_answers",
    "nli": "compare_answers",
    "similarity": "compare_answers",
    "embedding": "embed_answers",
    "tagger": "tag_answers",
    "reader": "inspect_answers",
    "judge": "inspect_answers",
    "classifier": "compare_answers",
}


class SignalJobs(ModelJobs):
    """It collects the signals that are asked for, and then groups them into jobs."""

    def __init__(self, study: ResolvedStudy, current_key: CurrentKey) -> None:
        super().__init__(study, current_key)
        self.signals: dict[str, SignalShard] = {}
        self._unbatched: dict[tuple[str, Run, bool, bool], dict[str, list[SignalShard]]] = {}
        self._scores_rows = any(plugin.reads("row") for plugin in own_detectors(study))
        # The first run of each pair. Those of further seeds and of sweeps take rows over from it.
        self._first_signals: dict[tuple[str, ...], SignalShard] = {}

    def _with_twin(self, shard: SignalShard, run: Run, number: int) -> SignalShard:
        settings = shard.spec.model_dump_json(exclude={"samples"})
        place = (run.model, run.dataset, settings, f"{number} {shard.count}")
        if (first := self._first_signals.setdefault(place, shard)) is shard:
            return shard
        return shard.model_copy(update={"twin": (first.answers, first.path, first.spec.samples)})

    def _add_signal(
        self, run: Run, signal: str, limit: int | None, parts: Sequence[str]
    ) -> list[str]:
        kind, first = SIGNALS[signal], run.first(limit)
        spec = self.specs.signal(self.generation_of(run), signal, self.datasets[run.dataset], parts)
        spec = spec.model_copy(update={"samples": run.samples})
        own = computation_of(signal) if signal.startswith(OWN) else None
        reads = {name: self._add_signal(run, name, limit, ()) for name in own.needs} if own else {}
        questions = []
        if own and own.reads_rows:
            with_rows = self._add_rows(run)
            first, questions = with_rows.first(limit), with_rows.questions
        keys = [Path(paths[0]).parents[1].name for paths in reads.values()]
        folder = f"signals/{signal_key(spec, run, keys)}"
        paths = first.shards_in(
            f"signals/{self._current_key(folder, spec.helper, kind.role, signal)}"
        )
        # Features stay apart, or adding any other signal would train the detectors again. So do
        # users' functions, whose faults then stop nothing else.
        group, answers, claims = (
            (kind.role, replace(run, split=""), kind.has_parts, bool(own)),
            run.shards,
            run.claims,
        )
        for number, (path, count) in enumerate(zip(paths, first.counts, strict=True)):
            if path not in self.signals:
                shard = SignalShard(
                    spec=spec,
                    path=path,
                    answers=answers[number],
                    claims=claims[number] if kind.level == "claim" else "",
                    count=count,
                    timing=benchmark_of(path),
                    questions=questions[number] if questions else "",
                    reads={name: files[number] for name, files in reads.items()},
                )
                if not ((own or kind).depends_on_seed or run.split):
                    shard = self._with_twin(shard, run, number)
                self.signals[path] = shard
                self._unbatched.setdefault(group, {}).setdefault(shard.answers, []).append(shard)
        return paths

    def add_signals(
        self, run: Run, signals: Iterable[str], limit: int | None = None, parts: Sequence[str] = ()
    ) -> Stored:
        """Their jobs are added by `add_signal_batches`, once all signals are known."""
        count = len(run.first(limit).bounds)
        paths = {name: self._add_signal(run, name, limit, parts) for name in sorted(signals)}
        questions = run.questions if any(d.column for d in self.study.detectors) else []
        if self._scores_rows and not run.split:
            questions = self._add_rows(run).questions
        return Stored(
            shards=run.shards[:count],
            signals=paths,
            limit=limit,
            claims=run.claims[:count],
            questions=questions[:count],
            extraction=None if run.split else self.study.settings[run.dataset].extraction,
        )

    def add_signal_batches(self) -> None:
        """Group the signals of one model into few jobs, each of which loads that model once."""
        for (role, run, *_), groups in self._unbatched.items():
            characters = self.study.slices[run.model, run.dataset].characters
            kind = "generator" if role in LANGUAGE_MODELS else role
            for shards, demand in workload.signal_batches(
                kind, self.runs[run], characters, groups.values()
            ):
                record = self.add_download(demand.model, kind)
                spec = SignalBatch(
                    shards=shards, record=record, generator_record=record_of(self.runs[run].model)
                )
                written = tuple(shard.path for shard in shards)
                files = ((s.answers, s.claims, s.questions, *s.reads.values()) for s in shards)
                read = {file: None for own in files for file in own if file not in ("", *written)}
                is_served = not demand.model.is_local
                job = Job(
                    "consult_judge" if is_served else _SIGNAL_RULES[role],
                    spec,
                    (record, spec.generator_record, *read),
                    written,
                    None if role == "tagger" or is_served else demand,
                    twins=tuple(file for s in shards if s.twin for file in s.twin[:2]),
                )
                self._add_batch(run.hint, job)
