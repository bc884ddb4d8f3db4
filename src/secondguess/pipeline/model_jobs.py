"""Plan the jobs whose work studies share: downloads, answers, claims and labels."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from secondguess.config import Dataset, Detector, Label, Model
from secondguess.config.resolved import ResolvedStudy, Slice
from secondguess.config.specs import (
    DownloadSpec,
    GenerationSpec,
    LabellingSpec,
    ModelSpec,
    PromptCheck,
    ShardJob,
    SlicingSpec,
)
from secondguess.labels.plugins import find_label
from secondguess.labels.registry import LABELLERS
from secondguess.pipeline import workload
from secondguess.pipeline.compatibility import scorer_for
from secondguess.pipeline.plan import Job
from secondguess.pipeline.specs import Specs
from secondguess.pipeline.work import (
    CLAIMS_VERSION,
    WORK,
    Run,
    bounds_of,
    download_of,
    generation_key,
    record_of,
)
from secondguess.records import Level
from secondguess.storage.keys import digest, key

# From a place under `WORK`, its model, that one's role and what it wrote, to the place's key.
CurrentKey = Callable[[str, ModelSpec, str, str], str]


class ModelJobs:
    """Each `add_` method adds the jobs that make something, and returns where it will be."""

    def __init__(self, study: ResolvedStudy, current_key: CurrentKey) -> None:
        self.study, self.specs, self._current_key = study, Specs(study), current_key
        self.models = {model.name: model for model in study.models}
        self.datasets = {dataset.name: dataset for dataset in study.datasets}
        self.jobs: dict[str, Job] = {}
        self.downloads: dict[str, tuple[ModelSpec, str]] = {}
        self.runs: dict[Run, GenerationSpec] = {}
        # The first run of each pair. Those of further seeds and of sweeps take rows over from it.
        self._first_labels: dict[tuple[str, ...], tuple[list[str], str]] = {}

    def generation_of(self, run: Run) -> GenerationSpec:
        return self.runs[replace(run, split="")]

    def add_download(self, model: ModelSpec, role: str) -> str:
        record, spec = record_of(model), DownloadSpec(model=model, role=role)
        if role == "tagger":
            record = f"{WORK}/taggers/{key('tagger', model.identity)}.json"
            self.jobs[record] = Job("find_tagger", spec)
        elif record not in self.jobs:
            self.jobs[record], self.downloads[record] = Job("download_model", spec), (model, role)
        return record

    def _note_needs(self, record: str, model: Model, has_images: bool) -> None:
        job, claims = self.jobs[record], self.study.claims
        listed: list[tuple[Detector, Level]] = [(d, "answer") for d in self.study.detectors]
        listed += [(d, "claim") for d in claims.detectors] if claims else []
        readers = {
            d.name for d, level in listed if scorer_for(model, d, level).method.reads_attention
        }
        has_images = has_images or job.spec.reads_images
        needs = {"attention_readers": sorted(readers), "reads_images": has_images}
        self.jobs[record] = replace(job, spec=job.spec.model_copy(update=needs))

    def _add_batch(self, hint: str, job: Job) -> None:
        """Leave out a job that has nothing to write, since others write it all."""
        if job.writes:
            self.jobs[f"{WORK}/batches/{job.rule}/{key(hint, sorted(job.writes))}.json"] = job

    def _unplanned(self, paths: Iterable[str]) -> tuple[str, ...]:
        planned = {path for job in self.jobs.values() for path in job.writes}
        return tuple(path for path in paths if path not in planned)

    def _add_rows(self, run: Run) -> Run:
        """Return the run with the questions that have their cells. Nothing is sampled for those."""
        if questions := self.study.slices[run.model, run.dataset].with_rows:
            self._add_questions(run := replace(run, selection=questions.key), questions)
        return run

    def _add_questions(self, run: Run, questions: Slice) -> None:
        selection = questions.selection
        downloaded = download_of(selection)
        if not selection.path:
            self.jobs[downloaded] = Job("download_dataset", selection)
        bounds, new = (
            dict(zip(run.questions, run.bounds, strict=True)),
            self._unplanned(run.questions),
        )
        spec = SlicingSpec(
            selection=selection, downloaded=downloaded, shards={p: bounds[p] for p in new}
        )
        self._add_batch(
            run.hint, Job("slice_questions", spec, () if selection.path else (downloaded,), new)
        )

    def add_run(
        self, model: Model, dataset: Dataset, limit: int | None = None, **changed: float
    ) -> Run:
        """`changed` holds sampling settings that replace the study's."""
        spec, questions = (
            self.specs.generation(model, dataset, **changed),
            self.study.slices[model.name, dataset.name],
        )
        record = self.add_download(spec.model, "generator")
        self._note_needs(record, model, questions.has_images)
        name = self._current_key(
            f"generation/{generation_key(spec)}", spec.model, "generator", "answers"
        )
        hint, bounds = (
            questions.selection.builtin or ("hub" if questions.selection.hub else "file"),
            bounds_of(questions, self.study.shard_size),
        )
        samples = (spec if dataset.has_claims else self.study).sampling.samples
        run = Run(model.name, dataset.name, name, questions.key, hint, bounds, samples).first(limit)
        self.runs[run] = spec
        self._add_questions(run, questions)
        files = {
            path: {"questions": own} for path, own in zip(run.shards, run.questions, strict=True)
        }
        if not spec.model.is_local:
            new = self._unplanned(files)
            requests = ShardJob(
                shards={path: files[path] for path in new}, generation=spec, record=record
            )
            self._add_batch(hint, Job("request_answers", requests, (record, *run.questions), new))
            return run
        for (path, own), count in zip(files.items(), run.counts, strict=True):
            job = ShardJob(shards={path: own}, generation=spec, record=record)
            demand = workload.sampling_demand(spec, count, questions.characters)
            self.jobs[path] = Job("sample_answers", job, (record, *own.values()), demand=demand)
        return run

    def add_prompt_checks(self, runs: Iterable[Run]) -> None:
        """Let each sampling job check all prompts of its model, and those of no other."""
        checks: dict[str, list[PromptCheck]] = {}
        for run in runs:
            spec, selection = (
                self.generation_of(run),
                self.study.slices[run.model, run.dataset].selection,
            )
            check = PromptCheck(
                dataset=run.dataset,
                generation=spec,
                selection=selection,
                count=run.count,
                record=record_of(spec.model),
                downloaded=download_of(selection),
                passed=f"{WORK}/checked/{run.key}",
            )
            checks.setdefault(check.record, []).append(check)
        for path, job in self.jobs.items():
            if job.rule == "sample_answers":
                self.jobs[path] = replace(
                    job, spec=job.spec.model_copy(update={"checks": checks[job.spec.record]})
                )

    def _add_shard_jobs(self, run: Run, folder: str, job: Job, **further: list[str]) -> None:
        """Add `job` for each of a run's shards. Its demand is that of one question."""
        inputs = {"questions": run.questions, "answers": run.shards, **further}
        for number, (path, count) in enumerate(zip(run.shards_in(folder), run.counts, strict=True)):
            files = {name: paths[number] for name, paths in inputs.items() if paths}
            spec, demand = job.spec.model_copy(update={"shards": {path: files}}), job.demand
            self.jobs[path] = Job(
                job.rule,
                spec,
                (*job.inputs, *files.values()),
                demand=demand and replace(demand, questions=count, tokens=count * demand.tokens),
            )

    def add_replies(self, run: Run, model: Model) -> str:
        """Ask a model for a run's claims, or for their labels if it has them. Return the key."""
        spec = self.specs.consultation(
            model, self.datasets[run.dataset], "judge" if run.split else "extract"
        )
        asked, record = spec.generation.model, self.add_download(spec.generation.model, "generator")
        name = key(
            spec.purpose,
            generation_key(spec.generation),
            spec.language,
            run.generation,
            run.split,
            CLAIMS_VERSION,
        )
        name = self._current_key(f"replies/{name}", asked, "generator", "answers")
        job = Job(
            "consult_endpoint",
            ShardJob(shards={}, generation=spec.generation, record=record, consult=spec),
            (record,),
        )
        if asked.is_local:
            job = replace(
                job, rule="consult_model", demand=workload.fixed_demand(asked, "consulting", 1, 1)
            )
        self._add_shard_jobs(run, f"replies/{name}", job, claims=run.claims)
        return name

    def add_claims(self, run: Run) -> Run:
        """Return the same run at the level of claims."""
        spec, extractor = (
            self.specs.split(self.datasets[run.dataset]),
            self.study.claim_settings.extractor,
        )
        extracted = self.add_replies(run, extractor) if extractor and not spec.given else ""
        if self.specs.has_spans(run.model, self.datasets[run.dataset]):
            spec = spec.model_copy(update={"marked": True})
        settings = spec.model_dump(exclude=set() if spec.marked else {"marked"})
        name = key(spec.unit, settings, run.generation, extracted, CLAIMS_VERSION)
        replies = run.shards_in(f"replies/{extracted}") if extracted else []
        self._add_shard_jobs(
            run,
            f"claims/{name}",
            Job("split_claims", ShardJob(shards={}, split=spec)),
            replies=replies,
        )
        return replace(run, split=name)

    def add_quality(self, run: Run, label: Label, *, of_samples: bool = False) -> str:
        """The threshold is applied later, so changing it runs no model."""
        labeller, name = LABELLERS[label.kind], label.kind
        spec = self.specs.label(label, self.generation_of(run).model.device)
        rule, record, demand = "label_rouge" if name == "rouge" else "label_lexical", "", None
        extraction = self.study.settings[run.dataset].extraction
        if (model := spec.model) and labeller.role:
            record = self.add_download(model, labeller.role)
            rule, identity = "judge_answers", digest(model.identity, model.dtype)
            if labeller.role == "embedding":  # which always runs in float32
                rule, identity = "label_semantic", digest(model.identity)
            name = self._current_key(
                f"quality/{run.key}/{name}_{identity}.parquet", model, labeller.role, name
            )
            answers = run.count * (1 + run.samples if of_samples else 1)
            demand = workload.fixed_demand(model, "labelling", answers, run.counts[0])
        questions = run.questions
        if label.path:
            own = find_label(label.kind, label.path)
            labelled = self._add_rows(run) if own.reads("row") else run
            name, questions = (
                key(own.name, own.name, spec.code, labelled.selection),
                labelled.questions,
            )
        if extraction and extraction.pattern:
            name += f"_{digest(extraction.pattern)}"
        path = f"{WORK}/quality/{run.key}/{name}{'_samples' if of_samples else ''}.parquet"
        place = (run.model, run.dataset, spec.model_dump_json(), str(of_samples))
        first = self._first_labels.setdefault(place, (run.shards, path))
        twin = None if first[1] == path else first
        job = LabellingSpec(
            label=spec,
            record=record,
            questions=questions,
            answers=run.shards,
            extraction=extraction,
            of_samples=of_samples,
            twin=twin,
        )
        inputs = (*questions, *run.shards, *filter(None, [record]))
        self.jobs[path] = Job(
            rule,
            job,
            inputs,
            demand=demand,
            tracked="",
            modules=(labeller.judge.__module__, *(extraction.modules if extraction else ())),
            twins=(*twin[0], twin[1]) if twin else (),
        )
        return path
