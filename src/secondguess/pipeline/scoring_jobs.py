"""Plan the jobs that score a study's answers and claims, and those that train detectors."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from secondguess.config import Dataset, Detector, Model
from secondguess.config.resolved import ResolvedStudy
from secondguess.config.specs import DetectorSpec, Labelled, ScoringSpec, Stored, TrainingSpec
from secondguess.detectors.catalog import file_of, scorer_of
from secondguess.pipeline import workload
from secondguess.pipeline.model_jobs import CurrentKey
from secondguess.pipeline.picking import picking_labels
from secondguess.pipeline.plan import Job, Scores
from secondguess.pipeline.signal_jobs import SignalJobs
from secondguess.pipeline.transfers import transfers_of
from secondguess.pipeline.work import WORK, Run, record_of
from secondguess.storage.keys import key

# A job's detectors share their limit, and whether they learn, are a user's learner, or read the
# samples of claims.
Groups = dict[tuple[int | None, bool, bool, bool], dict[str, DetectorSpec]]


class ScoringJobs(SignalJobs):
    def __init__(self, study: ResolvedStudy, current_key: CurrentKey) -> None:
        super().__init__(study, current_key)
        self.qualities: dict[Run, dict[str, str]] = {}
        self.verdicts: dict[Run, list[str]] = {}
        self.transfers: list[tuple[Run, str]] = []
        self._tests = transfers_of(study)
        self._answered: dict[tuple[str | None, str | None], Run] = {
            (model.name, dataset.name): self._add_answers(model, dataset)
            for model, dataset in study.answer_pairs
        }
        self.sample_qualities = {
            (run := self._answered[pair]): (label, self.add_quality(run, label, of_samples=True))
            for pair, label in picking_labels(study).items()
        }
        self.scored = [*self._answered.values()]
        for model, dataset in study.claim_pairs:
            answers = self._answered.get((model.name, dataset.name))
            self.scored.append(
                run := self.add_claims(answers or self.add_run(model, dataset, samples=0))
            )
            is_labelled = dataset.has_claims or self.specs.has_spans(model.name, dataset)
            judge = None if is_labelled else study.claim_settings.judge
            self.verdicts[run] = (
                run.shards_in(f"replies/{self.add_replies(run, judge)}") if judge else []
            )

    def _add_labels(self, run: Run) -> Run:
        labels = self.study.settings[run.dataset].labels
        self.qualities[run] = {label.name: self.add_quality(run, label) for label in labels}
        return run

    def _add_answers(self, model: Model, dataset: Dataset) -> Run:
        samples, sweeps = self.study.sampling.samples, self.study.sweeps
        if (model.name, dataset.name) == (sweeps.model, sweeps.dataset):
            samples = max([samples, *sweeps.samples])
        return self._add_labels(self.add_run(model, dataset, samples=samples))

    def _grouped(self, run: Run, detectors: Sequence[Detector]) -> Groups:
        """Detectors that read the same answers share a job.

        A user's estimator is trained apart, so that its edit or failure loses no other training.
        """
        groups: Groups = {}
        for detector in detectors:
            scorer = scorer_of(spec := self._add_background(run, detector))
            learns, sampled = bool(scorer.method.learner), bool(run.split and scorer.samples)
            kind = detector.limit, learns, learns and bool(spec.path), sampled
            groups.setdefault(kind, {})[detector.name] = spec
        return groups

    def _scoring_job(
        self, run: Run, specs: dict[str, DetectorSpec], limit: int | None
    ) -> tuple[Job, dict[str, str]]:
        """Return the job, and each detector's column in its output."""
        stored = self._add_inputs(run, [*specs.values()], limit)
        columns = {name: key(spec.method, spec.model_dump()) for name, spec in specs.items()}
        scoring = ScoringSpec(
            stored=stored,
            detectors={columns[name]: spec for name, spec in specs.items()},
            samples=run.samples,
        )
        others = [other for spec in specs.values() for other in spec.background]
        inputs = tuple(dict.fromkeys(file for one in (stored, *others) for file in one.files))
        modules = stored.extraction.modules if stored.extraction else ()
        return Job("score_detector", scoring, inputs, tracked="", modules=modules), columns

    def add_study_scores(self, run: Run) -> dict[str, Scores]:
        """Score a run with each of the study's detectors of its level."""
        study, dataset, found = self.study, self.datasets[run.dataset], dict[str, Scores]()
        detectors = study.claim_settings.detectors if run.level == "claim" else study.detectors
        for (limit, learns, _, sampled), specs in self._grouped(run, detectors).items():
            if learns:
                found |= self._add_training(run, specs, limit)
                continue
            read = run
            if sampled and dataset.has_claims:  # Long samples are costly, so only these get any.
                samples = study.claim_settings.samples
                read = self.add_claims(
                    self.add_run(self.models[run.model], dataset, limit, samples=samples)
                )
            job, columns = self._scoring_job(read, specs, limit)
            path = f"{WORK}/scores/{key(run.hint, job.spec.model_dump())}.parquet"
            self.jobs[path] = job
            found |= {
                n: Scores(path, columns[n], spec, job.spec.stored) for n, spec in specs.items()
            }
        return found

    def _background_of(self, run: Run, dataset: str) -> Run:
        return self._answered[run.model, dataset]

    def _add_background(self, run: Run, detector: Detector) -> DetectorSpec:
        model = self.models[run.model]
        spec = self.specs.detector(model, detector, run.level)
        method = scorer_of(spec).method
        if not (method.background and method.fit):
            return spec
        names = self.study.background(detector, model, self.datasets[run.dataset])
        background = [
            self.add_signals(self._background_of(run, name), method.fit.signals) for name in names
        ]
        return spec.model_copy(update={"background": background})

    def _add_inputs(self, run: Run, specs: Sequence[DetectorSpec], limit: int | None) -> Stored:
        scorers = [*map(scorer_of, specs)]
        signals = {signal for scorer in scorers for signal in scorer.signals}
        return self.add_signals(run, signals, limit, [p for s in scorers for p in s.method.parts])

    def _add_examples(self, run: Run, specs: Sequence[DetectorSpec], limit: int | None) -> Labelled:
        """Detectors learn from a dataset's first label."""
        known: dict[str, Any] = {"label": "no"}
        if run.level == "claim":
            judged = self.verdicts[run]
            known = {"label": "a judge's" if judged else "people's", "judged": judged}
        elif labels := self.study.settings[run.dataset].labels:
            name = labels[0].name
            known = {
                "label": name,
                "threshold": labels[0].cut,
                "quality": self.qualities[run][name],
            }
        stored = self._add_inputs(run, specs, limit)
        return Labelled(dataset=run.dataset, stored=stored, samples=run.samples, **known)

    def _training_job(
        self, run: Run, specs: dict[str, DetectorSpec], limit: int | None, tests: Sequence[Run] = ()
    ) -> Job:
        source, *tested = examples = [
            self._add_examples(r, [*specs.values()], limit) for r in (run, *tests)
        ]
        model = self.generation_of(run).model
        spec = TrainingSpec(
            model=model,
            record=record_of(model),
            source=source,
            tests=tested,
            detectors=specs,
            seed=self.specs.study.seed,
        )
        files = (
            file
            for one in examples
            for file in (*one.stored.files, one.quality, *one.judged)
            if file
        )
        demand = replace(
            workload.fixed_demand(model, "training", run.count, run.count), loads_model=False
        )
        return Job(
            "train_detectors", spec, (spec.record, *files), demand=demand, tracked=spec.model_dump()
        )

    def _add_training(
        self, run: Run, specs: dict[str, DetectorSpec], limit: int | None
    ) -> Iterator[tuple[str, Scores]]:
        names = {
            name
            for t in self._tests
            if (t.model, t.train, t.level) == (run.model, run.dataset, run.level)
            for name in t.tests
        }
        tests = [
            r
            for r in self.scored
            if (r.model, r.level) == (run.model, run.level) and r.dataset in names
        ]
        hint = f"{run.model.rstrip('/').rpartition('/')[2][:14]}-{run.dataset[:18]}"
        settings = [run.model, run.dataset, bool(run.split), limit]
        if any(spec.path for spec in specs.values()):
            settings.append("own")
        name = key(f"{hint}-claims" if run.split else hint, *settings)
        stem = f"{WORK}/trained/{self.study.name}/{name}"
        self.jobs[f"{stem}.scores.parquet"] = job = self._training_job(run, specs, limit, tests)
        if tests:
            self.transfers.append((run, f"{stem}.transfer.parquet"))
        stored = job.spec.source.stored
        for own, detector in specs.items():
            weights = f"results/{self.study.name}/detectors/{name}/{file_of(own)}"
            yield own, Scores(f"{stem}.scores.parquet", own, detector, stored, weights)
