"""The jobs of a study."""

from collections.abc import Iterator, Sequence
from typing import Any

from secondguess.config import Dataset, Detector, Model
from secondguess.detectors.catalog import file_of, scorer_of
from secondguess.jobspec import (
    DetectorSpec,
    Labelled,
    PromptCheck,
    ScoringSpec,
    Stored,
    TrainingSpec,
)
from secondguess.keys import key
from secondguess.planning import completing
from secondguess.planning.batches import batches_of
from secondguess.planning.claims import ClaimWork
from secondguess.planning.transfers import transfers_of
from secondguess.planning.work import WORK, Run, Work


class Plan(Work):
    """Checks a study whole, then maps each wildcard's value to the spec of its job."""

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        study = self.study
        self.scorings: dict[str, ScoringSpec] = {}
        self.trainings: dict[str, TrainingSpec] = {}
        self.trained: dict[str, Run] = {}  # what each of those learns from
        self.weights: dict[tuple[Run, str], str] = {}  # a trained detector's file
        self.read: dict[tuple[Run, str], Stored] = {}  # by the job that scores a detector

        self.main: list[Run] = []
        self.resampled: list[tuple[str, float, Run]] = []  # the sweeps that sample again
        *swept_place, self.swept_label = completing.swept(study)
        for model, dataset in study.places:
            swept = [model.name, dataset.name] == swept_place
            samples = max([study.sampling.samples, *(study.sweeps.samples if swept else [])])
            self.main.append(self.run(model, dataset, samples=samples))
            if swept:
                self.swept = self.main[-1]
                self._add_sweeps(model, dataset)
        self.claims = ClaimWork(self, self.main)
        self.transfers = transfers_of(study)
        # Resolve every helper now, so that a missing one stops the run before any job.
        self.scores = {run: dict(self._scores(run)) for run in [*self.main, *self.claims.runs]}
        for run in [*self.main, *(run for *_, run in self.resampled)]:
            for label in self.labels_of(run):
                self.quality_of(run, label)
        self.verdicts = {run: self.claims.verdicts(run) for run in self.claims.runs}
        self.batches = batches_of(self)

    def _add_sweeps(self, model: Model, dataset: Dataset) -> None:
        for axis in ("temperature", "top_k"):
            for value in sorted(set(getattr(self.study.sweeps, axis))):
                own = value == getattr(completing.sampling_of(self.study, dataset), axis)
                run = self.swept if own else self.run(model, dataset, None, **{axis: value})
                self.resampled.append((axis, value, run))

    @property
    def prompt_checks(self) -> list[PromptCheck]:
        return [
            PromptCheck(
                dataset=run.dataset,
                generation=self.generations[run.generation],
                selection=self.selections[run.selection],
                count=run.count,
                record=self.record_of(self.generations[run.generation].model),
                downloaded=self.dataset_of(run.selection),
                passed=f"{WORK}/checked/{run.key}",
            )
            for run in self.scores
            if self.models[run.model].kind == "local"
        ]

    def detectors_of(self, run: Run) -> list[Detector]:
        return self.study.claim_settings.detectors if run.split else self.study.detectors

    def _scores(self, run: Run) -> Iterator[tuple[str, tuple[str, str]]]:
        """Each detector's file and column. Those that read the same answers share a job."""
        groups: dict[tuple[int | None, bool, bool], dict[str, DetectorSpec]] = {}
        for detector in self.detectors_of(run):
            scorer = scorer_of(spec := self.detector_spec(run, detector))
            kind = detector.limit, bool(scorer.method.learner), bool(run.split and scorer.samples)
            groups.setdefault(kind, {})[detector.name] = spec
        for (limit, learns, sampled), specs in groups.items():
            read = self.claims.sampled(run, limit) if sampled else run
            stored = self._stored_for(read, [*specs.values()], limit)
            self.read |= {(run, name): stored for name in specs}
            if learns:
                job = self._add_training(run, specs, limit)
                yield from ((name, (self.trained_scores(job), name)) for name in specs)
                continue
            columns = {name: key(spec.method, spec.model_dump()) for name, spec in specs.items()}
            scoring = ScoringSpec(
                stored=stored,
                detectors={columns[name]: spec for name, spec in specs.items()},
                samples=read.samples,
            )
            job = key(run.selection.partition("_")[0], scoring.model_dump())
            self.scorings[job] = scoring
            yield from ((name, (f"{WORK}/scores/{job}.parquet", columns[name])) for name in specs)

    def _stored_for(self, run: Run, specs: Sequence[DetectorSpec], limit: int | None) -> Stored:
        scorers = [*map(scorer_of, specs)]
        signals = {signal for scorer in scorers for signal in scorer.signals}
        return self.stored(run, signals, limit, [p for s in scorers for p in s.method.parts])

    def trained_scores(self, job: str, kind: str = "scores") -> str:
        return f"{WORK}/trained/{self.study.name}/{job}.{kind}.parquet"

    def _labelled(self, run: Run, specs: Sequence[DetectorSpec], limit: int | None) -> Labelled:
        """By its first label."""
        known: dict[str, Any] = {"label": "no"}
        if run.split:
            judged = self.claims.verdicts(run)
            known = {"label": "a judge's" if judged else "people's", "judged": judged}
        elif labels := self.labels_of(run):
            known = {"label": labels[0].name, "threshold": labels[0].cut}
            known["quality"] = self.quality_of(run, labels[0])
        stored = self._stored_for(run, specs, limit)
        return Labelled(dataset=run.dataset, stored=stored, samples=run.samples, **known)

    def _add_training(self, run: Run, specs: dict[str, DetectorSpec], limit: int | None) -> str:
        place = (run.model, run.dataset, bool(run.split))
        names = {
            n for t in self.transfers if (t.model, t.train, t.of_claims) == place for n in t.tests
        }
        others = self.claims.runs if run.split else self.main
        tests = [other for other in others if other.model == run.model and other.dataset in names]
        source, *tested = (self._labelled(r, [*specs.values()], limit) for r in (run, *tests))
        hint = f"{run.model.rstrip('/').rpartition('/')[2][:14]}-{run.dataset[:18]}"
        job = key(hint + "-claims" * bool(run.split), *place, limit)
        self.trainings[job] = TrainingSpec(
            model=self.generations[run.generation].model,
            source=source,
            tests=tested,
            detectors=specs,
            seed=self.study.seed,
        )
        self.trained[job] = run
        folder = f"results/{self.study.name}/detectors/{job}"
        self.weights |= {(run, name): f"{folder}/{file_of(name)}" for name in specs}
        return job

    def detector_spec(self, run: Run, detector: Detector) -> DetectorSpec:
        model = self.models[run.model]
        spec = self.specs.detector(model, detector, of_claims=bool(run.split))
        method = scorer_of(spec).method
        if not (method.background and method.fit):
            return spec
        names = self.study.background(detector, model, self.datasets[run.dataset])
        background = [
            self.stored(other, method.fit.signals)
            for other in self.main
            if other.model == run.model and other.dataset in names
        ]
        return spec.model_copy(update={"background": background})
