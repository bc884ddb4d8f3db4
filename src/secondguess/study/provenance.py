"""provenance.json: what ran, on what, and for how long. It holds no user, token or full path."""

import csv
import platform
import subprocess
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import Any

from secondguess import __version__, store
from secondguess.data.builtin import BENCHMARKS
from secondguess.data.claim_sets import SETS
from secondguess.jobspec import ModelSpec
from secondguess.planning.plan import Plan
from secondguess.planning.work import Run, benchmark_of
from secondguess.records import Origin
from secondguess.shards import read_origins

_PACKAGES = ("numpy", "pandas", "pyarrow", "matplotlib", "rouge-score", "sacrebleu", "datasets")


def without_paths(value: Any) -> Any:
    """Cut every path that leaves the working folder down to its last part."""
    if isinstance(value, Mapping):
        return {without_paths(name): without_paths(item) for name, item in value.items()}
    if isinstance(value, list):
        return [without_paths(item) for item in value]
    if isinstance(value, str) and value.startswith(("/", "~", "../")):
        return PurePath(value).name
    return value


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
    spec = plan.selections[run.selection]
    count = len(store.read_column(run.questions, "id"))
    if spec.path:
        kind = {None: "the file", "demo": "the bundled"}.get(spec.builtin, "the local copy")
        revision = run.selection.partition("_")[2]  # the digest of the chosen questions
        return {
            "source": f"{kind} {Path(spec.path).name}",
            "revision": revision,
            "questions": count,
        }
    path = Path(plan.dataset_of(run.selection)).with_suffix(".json")
    record = store.read_json(path) if path.exists() else {}
    title = spec.hub.repository if spec.hub else (BENCHMARKS | SETS)[str(spec.builtin)].title
    source = f"the Hub: {record.get('title', title)}"
    return {"source": source, "revision": record.get("revision"), "questions": count}


def _settings(plan: Plan, run: Run) -> dict[str, Any]:
    """As they applied, after the task's defaults and the dataset's own keys."""
    spec = plan.generations[run.generation]
    wording = {key: getattr(spec.wording, key) for key in ("instruction", "template")}
    return {
        "task": spec.wording.task,
        "prompt": {"examples": spec.prompt.examples, **wording},
        "sampling": spec.sampling.model_dump(exclude={"samples"}),
    }


def _seconds(outputs: Sequence[str]) -> float:
    """The wall time of the jobs that made these files. A benchmark is named after its output."""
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
    """`stages` maps each stage's name to the files that it made."""
    used: list[tuple[ModelSpec, list[Origin]]] = [
        (plan.generations[run.generation].model, read_origins(run.shards))
        for run in plan.runs.values()
    ]
    for shard in [*stages["inspection"], *stages["semantics"]]:
        used.append((plan.signals[Path(shard).parts[-3]].helper, read_origins([shard])))
    for shard in stages.get("consulting", []):
        asked = plan.claims.consultations[Path(shard).parts[-3]].generation.model
        used.append((asked, read_origins([shard])))
    origins: dict[str, list[Origin]] = {}
    for spec, found in used:
        if spec.kind != "file":
            origins.setdefault(spec.source, []).extend(found)

    # From the rows themselves: a shard may be older than the download's record.
    models = {
        source: {
            "revisions": sorted({origin.revision for origin in found} - {""}),
            "dtypes": sorted({origin.dtype for origin in found} - {""}),
            "packages": sorted({origin.packages for origin in found}),
            "computing_seconds": round(sum(origin.seconds for origin in found), 1),
        }
        for source, found in origins.items()
    }
    for encoder in (labeller.model for labeller in plan.labellers.values()):
        record = Path(plan.record_of(encoder))
        revisions = [store.read_json(record)["revision"]] if record.exists() else []
        models.setdefault(encoder.source, {"revisions": revisions, "dtypes": [encoder.dtype]})

    result: dict[str, Any] = without_paths(
        {
            "config": plan.study.model_dump(),
            "models": models,
            "data": {run.dataset: _data(plan, run) | _settings(plan, run) for run in plan.scores},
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
