import gc
import os
import re
import sys
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from snakemake import benchmark as polling

# A checkout needs no installation. Scripts inherit this path, after their environment's own.
sys.path.insert(0, str(Path(workflow.basedir, "src")))

from secondguess.errors import UserError
from secondguess.jobspec import SignalBatch
from secondguess.keys import digest
from secondguess.planning.batches import awaited_receipts
from secondguess.planning.fingerprints import code_of
from secondguess.planning.outlining import outline_of
from secondguess.planning.parts import Parts, files_of
from secondguess.planning.plan import Plan
from secondguess.planning.studyfile import check_study_file
from secondguess.planning.work import WORK
from secondguess.records import SIGNALS

# A large study's questions and jobs are lasting objects, which the collector would keep scanning.
gc.set_threshold(200_000)


@contextmanager
def stopping_on_error():
    """Snakemake would wrap any exception, SystemExit too, in a traceback."""
    try:
        yield
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(1)


with stopping_on_error():
    for file in workflow.configfiles:
        check_study_file(Path(file))
    plan = Plan(config)

study = plan.study
parts = Parts(plan)
outline = outline_of(plan.given)
RESULTS = f"results/{study.name}"
FIGURES = f"paper_figures/{study.name}"
LOGS = f"{WORK}/logs"
BENCHMARKS = f"{WORK}/benchmarks"
PUBLISHED = f"{workflow.basedir}/config/published"
CORE_ENV = f"{workflow.basedir}/envs/core.yaml"
TAGGER_ENV = f"{workflow.basedir}/envs/tagger.yaml"
GENERATION_SHARD = f"{WORK}/generation/{{generation}}/{{selection}}/{{rows}}.parquet"
QUALITY = f"{WORK}/quality/{{run}}/{{labeller}}.parquet"
RECEIPT = f"{WORK}/batches/{{role}}/{{batch}}.json"
SIGNAL_SHARD = f"{WORK}/signals/{{signal}}/{{selection}}/{{rows}}.parquet"
CLAIM_SHARD = f"{WORK}/claims/{{split}}/{{selection}}/{{rows}}.parquet"
REPLY_SHARD = f"{WORK}/replies/{{consultation}}/{{selection}}/{{rows}}.parquet"
MODEL_ENV = f"{workflow.basedir}/envs/model.yaml"

# Reading a model job's memory map twice a second would take a tenth of a core.
polling.BENCHMARK_INTERVAL_SHORT = 4


wildcard_constraints:
    **dict.fromkeys(
        ["model", "dataset", "selection", "generation", "signal", "run", "scoring"]
        + ["split", "consultation", "training", "batch"],
        r"[\w.-]+",
    ),
    rows=r"\d+-\d+",


def verbatim(value):
    """A parameter with users' names in it, where Snakemake would take `{x}` for a wildcard."""
    return lambda wildcards: value


OUTLINE = verbatim(outline.model_dump_json())
HUB_DATASETS = {spec.download: spec for spec in plan.selections.values() if not spec.path}
PROMPT_CHECKS = {}  # by model, so that one's fault stops no other
for check in plan.prompt_checks:
    PROMPT_CHECKS.setdefault(check.record, []).append(check.model_dump_json())
# A submitted job has its inputs already, and must not touch other jobs' receipts.
RECEIPTS = awaited_receipts(plan.batches.values()) if workflow.is_main_process else {}


def untracked(value):
    """A parameter that triggers no rerun: Snakemake does not track a function of `threads`."""
    return lambda wildcards, threads: value


def keyed(specs, wildcard):
    """A job's spec, likewise untracked.

    The output's path already holds all that determines it. The rest, such as a folder's place or
    the batch size, may differ between studies that share the output.
    """
    return lambda wildcards, threads: specs[wildcards[wildcard]].model_dump_json()


def work_files(value):
    """The inputs of a rule that reads the work files named in `value`."""
    return [*dict.fromkeys(RECEIPTS.get(file, file) for file in files_of(value))]


def batch_of(wildcards):
    return plan.batches[RECEIPT.format(**wildcards)]


def batch_inputs(wildcards):
    batch = batch_of(wildcards)
    files = {
        "shards": batch.answers,
        "claims": batch.claims,
        "model": plan.record_of(batch.model),
        "generator": plan.record_of(batch.shards[0].spec.generator),
    }
    return {name: ancient(paths) for name, paths in files.items()}


def batch_spec(wildcards, threads):
    """Untracked, as `keyed` is."""
    return SignalBatch(shards=batch_of(wildcards).shards).model_dump_json()


def tagged_shard(wildcards):
    return plan.signal_jobs[SIGNAL_SHARD.format(**wildcards)][1]


def prompt_checks(wildcards, threads):
    return PROMPT_CHECKS[plan.record_of(plan.generations[wildcards.generation].model)]


def role_to_check(wildcards, threads):
    """A model is checked before its download or its wait in a queue, if it has either ahead."""
    model = plan.downloads[wildcards.model]
    is_at_hand = model.kind != "local" or (model.fingerprint and ONE_MACHINE)
    return "" if is_at_hand else plan.role_of(model)


def downloaded_questions(wildcards):
    is_local = plan.selections[wildcards.selection].path
    return [] if is_local else ancient(plan.dataset_of(wildcards.selection))


def generations_by(*kinds):
    """A pattern for the keys of the generations whose answers come from these kinds of model."""
    names = [name for name, spec in plan.generations.items() if spec.model.kind in kinds]
    return "|".join(map(re.escape, names)) or "(?!)"


def claim_inputs(pattern):
    """The named inputs of a shard of claims, or of an extractor's or a judge's replies."""

    def inputs(wildcards):
        files = plan.claims.inputs[pattern.format(**wildcards)]
        return {name: ancient(path) for name, path in files.items()}

    return inputs


def consulted(wildcards):
    return plan.claims.consultations[wildcards.consultation].generation


def consultations_by(kind):
    specs = plan.claims.consultations.items()
    names = [name for name, spec in specs if spec.generation.model.kind == kind]
    return "|".join(map(re.escape, names)) or "(?!)"


def by_generator(shard):
    return SIGNALS[plan.signals[Path(shard).parts[-3]].signal][1] == "generator"


def result_files(*names):
    """Named inputs from `results/<name>/`."""
    return {name.partition(".")[0]: f"{RESULTS}/{name}" for name in names}


def answer_files(*names):
    """Likewise, unless the study scores nothing but claims."""
    return result_files(*names) if plan.main else {}


def claim_files(*names):
    return result_files(*names) if plan.claims.runs else {}
