"""Record what ran, on what and for how long, without any user name, token or full path."""

import csv
import platform
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import Any

from secondguess import __version__
from secondguess.config.resolved import ResolvedStudy
from secondguess.config.specs import ModelSpec, SignalBatch
from secondguess.data.builtin import BENCHMARKS, WITH_ANSWERS
from secondguess.pipeline.plan import Plan
from secondguess.pipeline.work import Run, benchmark_of, download_of, record_of
from secondguess.records import Generation, Origin
from secondguess.storage import store
from secondguess.storage.shards import read_origins

_PACKAGES = ("numpy", "pandas", "pyarrow", "matplotlib", "rouge-score", "sacrebleu", "datasets")
_STAGES = {
    **dict.fromkeys(["sample_answers", "request_answers"], "generation"),
    "inspect_answers": "inspection",
    **dict.fromkeys(["compare_answers", "embed_answers", "tag_answers"], "semantics"),
    "consult_judge": "semantics",
    **dict.fromkeys(["consult_model", "consult_endpoint"], "consulting"),
    **dict.fromkeys(["score_detector", "score_sweep", "train_detectors"], "detectors"),
    "train_variants": "detectors",
    **dict.fromkeys(["label_rouge", "label_lexical", "label_semantic", "judge_answers"], "labels"),
}


def without_paths(value: Any) -> Any:
    """Cut every path that leaves the working folder down to its last part."""
    if isinstance(value, Mapping):
        return {without_paths(name): without_paths(item) for name, item in value.items()}
    if isinstance(value, list):
        return [without_paths(item) for item in value]
    if isinstance(value, str) and value.startswith(("/", "~", "../")):
        return PurePath(value).name
    return value


def differences(then: Any, now: Any, place: str = "") -> Iterator[str]:
    """Name the keys that differ. One that did not exist when the study ran is no change."""
    if isinstance(then, dict) and isinstance(now, dict) and not place.endswith("extra_body"):
        for key, value in then.items():
            yield from differences(value, now.get(key), f"{place}.{key}".lstrip("."))
    elif then != now:
        yield place


def name_of(model: ModelSpec) -> str:
    """Return a model's key in provenance.json. With an adapter, it is another model."""
    return " + ".join(without_paths(part.source) for part in model.parts)


def _commit(checkout: str) -> str | None:
    if not Path(checkout, ".git").exists():
        return None

    def git(*words: str) -> str:
        command = ["git", "-C", checkout, *words]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()

    try:
        edited = git("status", "--porcelain", "--", "src", "workflow", "Snakefile")
        return git("rev-parse", "HEAD") + ("-edited" if edited else "")
    except FileNotFoundError:  # no git on this machine
        return None


def _data(plan: Plan, run: Run) -> dict[str, Any]:
    spec = plan.study.slices[run.model, run.dataset].selection
    revision: str | None
    if spec.path:
        kind = {None: "the file", "demo": "the bundled"}.get(spec.builtin, "the local copy")
        source, revision = f"{kind} {Path(spec.path).name}", spec.content
    else:
        path = Path(download_of(spec)).with_suffix(".json")
        record = store.read_json(path) if path.exists() else {}
        known = BENCHMARKS | WITH_ANSWERS
        title = spec.hub.repository if spec.hub else known[str(spec.builtin)].title
        source, revision = f"the Hub: {record.get('title', title)}", record.get("revision")
    count, settings = len(store.read_column(run.questions, "id")), plan.study.settings[run.dataset]
    return {"source": source, "revision": revision, "questions": count, **settings.as_config()}


def fingerprints(study: ResolvedStudy) -> dict[str, Any]:
    """Return digests of the user's own files, by which a later change to one is noticed."""
    questions: dict[str, dict[str, str]] = {}
    for (model, dataset), found in study.slices.items():
        if found.selection.path:
            questions.setdefault(model, {})[dataset] = found.selection.content
    files = {name: digest for name, digest in study.fingerprints.items() if digest}
    return {"files": files, "model_code": study.model_code, "questions": questions}


def _marked_spans(study: ResolvedStudy) -> list[list[int]]:
    """Return the models and datasets, by their places in the study, whose files mark spans."""
    return [
        [study.models.index(model), study.datasets.index(dataset)]
        for model, dataset in study.pairs
        if study.slices[model.name, dataset.name].has_spans
    ]


def outputs_by_stage(plan: Plan) -> dict[str, list[str]]:
    """Return the work files whose times each stage adds up."""
    stages: dict[str, list[str]] = {stage: [] for stage in _STAGES.values()}
    for output, job in plan.jobs.items():
        if job.rule in _STAGES:
            # A batch of signals times each of its shards. Any other job has one benchmark.
            by_shard = isinstance(job.spec, SignalBatch)
            stages[_STAGES[job.rule]] += job.writes if by_shard else [output]
    return stages


def _decoders(shards: Sequence[str]) -> set[str]:
    return {found.decoder or "pooled" for found in store.read_records(Generation, shards)}


def _seconds(outputs: Sequence[str]) -> float:
    """Add up the wall time of the jobs that made these files."""
    total = 0.0
    for output in set(outputs):
        benchmark = Path(benchmark_of(output))
        if benchmark.exists():
            rows = csv.DictReader(benchmark.read_text().splitlines(), delimiter="\t")
            total += sum(float(row["s"]) for row in rows)
    return round(total, 1)


def provenance(
    plan: Plan, stages: Mapping[str, Sequence[str]], checkout: str, snakemake_version: str
) -> dict[str, Any]:
    """Return the content of provenance.json. `stages` gives the files that each stage made."""
    used = [(spec.model, run.shards) for run, spec in plan.runs.items()]
    used += [(shard.spec.helper, [path]) for path, shard in plan.signals.items()]
    used += [(plan.jobs[path].spec.generation.model, [path]) for path in stages["consulting"]]
    origins: dict[str, list[Origin]] = {}
    for spec, shards in used:
        if spec.source != spec.backend:  # Answers from a file have no model to describe.
            origins.setdefault(name_of(spec), []).extend(read_origins(shards))
    # Revisions come from the rows, since a shard may be older than the download's record.
    models: dict[str, dict[str, Any]] = {
        source: {
            "revisions": sorted({origin.revision for origin in found} - {""}),
            "dtypes": sorted({origin.dtype for origin in found} - {""}),
            "packages": sorted({origin.packages for origin in found}),
            "computing_seconds": round(sum(origin.seconds for origin in found), 1),
        }
        for source, found in origins.items()
    }
    for run, answered in plan.runs.items():
        if answered.model.is_local:  # Answers from before there was a choice were pooled.
            own = models[name_of(answered.model)]
            own["decoders"] = sorted({*own.get("decoders", ()), *_decoders(run.shards)})
    for encoder in filter(None, (plan.jobs[path].spec.label.model for path in stages["labels"])):
        record = Path(record_of(encoder))
        revisions = [store.read_json(record)["revision"]] if record.exists() else []
        models.setdefault(name_of(encoder), {"revisions": revisions, "dtypes": [encoder.dtype]})

    result: dict[str, Any] = without_paths(
        {
            "config": plan.study.as_config(),
            "models": models,
            "data": {run.dataset: _data(plan, run) for run in plan.scores},
            "fingerprints": fingerprints(plan.study),
            "left_out": plan.study.left_out,
            "marked_spans": _marked_spans(plan.study),
            "packages": {"secondguess": __version__, "python": platform.python_version()}
            | {"snakemake": snakemake_version}
            | {name: version(name) for name in _PACKAGES},
            "git_commit": _commit(checkout),
            "hardware": sorted(
                {origin.hardware for found in origins.values() for origin in found} - {""}
            ),
            "seconds_per_stage": {stage: _seconds(outputs) for stage, outputs in stages.items()},
        }
    )
    return result
