import gc
import os
import re
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import psutil
from snakemake import benchmark as polling

# A checkout needs no installation. Scripts inherit this path, after their environment's own.
sys.path.insert(0, str(Path(workflow.basedir, "src")))

from secondguess.errors import UserError
from secondguess.gpus import visible_cards
from secondguess.keys import digest, key
from secondguess.planning import estimate, resources as needs
from secondguess.planning.fingerprints import code_of
from secondguess.planning.outlining import outline_of
from secondguess.planning.parts import Parts, files_of
from secondguess.planning.plan import Plan
from secondguess.planning.studyfile import check_study_file
from secondguess.planning.work import WORK
from secondguess.records import SIGNALS

# A large study's questions and jobs are lasting objects, which the collector would keep scanning.
gc.set_threshold(200_000)

try:
    for file in workflow.configfiles:
        check_study_file(Path(file))
    plan = Plan(config)
except UserError as error:
    # Snakemake would wrap any exception, SystemExit too, in a traceback.
    print(f"Error: {error}", file=sys.stderr, flush=True)
    os._exit(1)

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
SIGNAL_SHARD = f"{WORK}/signals/{{signal}}/{{selection}}/{{rows}}.parquet"
CLAIM_SHARD = f"{WORK}/claims/{{split}}/{{selection}}/{{rows}}.parquet"
REPLY_SHARD = f"{WORK}/replies/{{consultation}}/{{selection}}/{{rows}}.parquet"
MODEL_ENV = f"{workflow.basedir}/envs/model.yaml"
# A cluster executor needs `jobs`, which Snakemake calls nodes.
ONE_MACHINE = workflow.is_main_process and workflow.nodes is None
CARDS = len(visible_cards()) if ONE_MACHINE else 0
MEMORY_MB = psutil.virtual_memory().total * 9 // 10**7

# Reading a model job's memory map twice a second would take a tenth of a core.
polling.BENCHMARK_INTERVAL_SHORT = 4


wildcard_constraints:
    **dict.fromkeys(
        ["model", "dataset", "selection", "generation", "signal", "run", "scoring"]
        + ["split", "consultation", "training"],
        r"[\w.-]+",
    ),
    rows=r"\d+-\d+",


# On one machine, the scheduler hands out its memory and its cards, unless --resources does.
if ONE_MACHINE:
    for name, amount in {"mem_mb": MEMORY_MB, "gpu": CARDS}.items():
        if amount and name not in workflow.global_resources:
            workflow.register_resource(name, amount)
# One job at a time calls an endpoint, so that its `concurrency` holds.
if any(model.endpoint for model in plan.downloads.values()):
    workflow.register_resource("endpoint", 1)


def verbatim(value):
    """A parameter with users' names in it, where Snakemake would take `{x}` for a wildcard."""
    return lambda wildcards: value


OUTLINE = verbatim(outline.model_dump_json())
HUB_DATASETS = {spec.download: spec for spec in plan.selections.values() if not spec.path}
PROMPT_CHECKS = [check.model_dump_json() for check in plan.prompt_checks]


def untracked(value):
    """A parameter that triggers no rerun: Snakemake does not track a function of `threads`."""
    return lambda wildcards, threads: value


def keyed(specs, wildcard):
    """A job's spec, likewise untracked.

    The output's path already holds all that determines it. The rest, such as a folder's place or
    the batch size, may differ between studies that share the output.
    """
    return lambda wildcards, threads: specs[wildcards[wildcard]].model_dump_json()


def model_threads(wildcards):
    """An equal share of the cores for each card. On a processor, more than 8 gain little."""
    return max(1, min(8, (workflow.cores or 1) // max(CARDS, 1)))


def model_resources(model_of, questions_of, tokens_per_question):
    """The resources of a rule that runs a model. Its input `model` is the download's record."""

    def gpu(wildcards):
        model = model_of(wildcards)
        if model.device == "cpu":
            return None
        return (min(model.gpus, CARDS) or None) if ONE_MACHINE else model.gpus

    def mem_mb(wildcards, input, attempt):
        questions = questions_of(wildcards)
        return needs.memory_mb(input.model, model_of(wildcards), questions, attempt)

    def runtime(wildcards, input, attempt):
        tokens = questions_of(wildcards) * tokens_per_question(wildcards)
        return needs.minutes(input.model, model_of(wildcards), tokens, attempt)

    return {"gpu": gpu, "held_gpus": gpu, "mem_mb": mem_mb, "runtime": runtime}


def questions_in_shard(wildcards):
    start, stop = map(int, wildcards.rows.split("-"))
    return stop - start


def tokens_in_prompt(generation):
    """A question is short. A passage or an article may not be."""
    wording = generation.wording
    return 2000 if wording.has_context or wording.task == "summarisation" else 100


def tokens_in_tree(generation):
    """A prompt, and every answer at a quarter of the length limit."""
    sampling = generation.sampling
    answers = (sampling.samples + 1) * max(8, sampling.max_new_tokens // 4)
    return tokens_in_prompt(generation) + answers


def generation_of(wildcards):
    """The spec of the answers that a signal's job reads."""
    return plan.generations[Path(generation_shard(wildcards)).parts[-3]]


def downloaded_questions(wildcards):
    is_local = plan.selections[wildcards.selection].path
    return [] if is_local else ancient(plan.dataset_of(wildcards.selection))


def generations_by(*kinds):
    """A pattern for the keys of the generations whose answers come from these kinds of model."""
    names = [name for name, spec in plan.generations.items() if spec.model.kind in kinds]
    return "|".join(map(re.escape, names)) or "(?!)"


def generation_shard(wildcards):
    return ancient(plan.answers_of[SIGNAL_SHARD.format(**wildcards)])


def claims_shard(wildcards):
    return ancient(plan.claims_of.get(SIGNAL_SHARD.format(**wildcards), []))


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


def signals_by(*roles):
    """A pattern for the keys of the signals that these kinds of model compute."""
    names = [name for name, (_, role) in SIGNALS.items() if role in roles]
    return rf"(?:{'|'.join(key(name).rpartition('_')[0] for name in names)})_[0-9a-f]+"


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


def require_an_environment():
    if not workflow.deployment_settings.deployment_method and not find_spec("pyarrow"):
        raise WorkflowError(
            "The jobs have no environment to run in. Either put `conda` on the PATH and use "
            "`--profile slurm` or `--sdm conda`, or run `make install` and use .venv/bin/snakemake."
        )


def print_estimate():
    due = {str(file) for job in workflow.dag.needrun_jobs() for file in job.output}
    found = estimate.estimate(plan, due.__contains__, bool(CARDS) or not ONE_MACHINE)
    if found.jobs:
        print(estimate.described(found, workflow.cores or 1), file=sys.stderr, flush=True)


def print_summary():
    table = Path(FIGURES, f"{outline.main_table}.txt")
    if table.exists():
        print(f"\n{table.read_text(encoding='utf-8')}")
        # A clone has the committed studies' tables, but not their pages.
        if Path(RESULTS, "report.html").exists():
            print(f"Report:             {RESULTS}/report.html")
        print(f"Numbers:            {RESULTS}/")
        print(f"Tables and figures: {FIGURES}/", flush=True)
