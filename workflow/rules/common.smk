import os
import sys
from pathlib import Path

import psutil

# The checkout's library comes before any installed copy. Scripts inherit this path.
sys.path.insert(0, str(Path(workflow.basedir, "src")))

from secondguess.errors import UserError
from secondguess.job import visible_cards
from secondguess.planning import resources as estimate
from secondguess.planning.fingerprints import code_of
from secondguess.planning.plan import WORK, Plan

try:
    plan = Plan(config)
except UserError as error:
    # Snakemake would wrap any exception, SystemExit too, in a traceback.
    print(f"Error: {error}", file=sys.stderr, flush=True)
    os._exit(1)

study = plan.study
RESULTS = f"results/{study.name}"
FIGURES = f"paper_figures/{study.name}"
LOGS = f"{WORK}/logs"
BENCHMARKS = f"{WORK}/benchmarks"
CORE_ENV = f"{workflow.basedir}/envs/core.yaml"
MODEL_ENV = f"{workflow.basedir}/envs/model.yaml"
CARDS = len(visible_cards())
MEMORY_MB = psutil.virtual_memory().total * 9 // 10**7


wildcard_constraints:
    **dict.fromkeys(
        ["model", "dataset", "selection", "generation", "signal", "run", "detector"],
        r"[\w.-]+",
    ),
    rows=r"\d+-\d+",


onstart:
    # On one machine, the scheduler hands out its memory and its cards, unless --resources does.
    if workflow.local_exec:
        for name, amount in {"mem_mb": MEMORY_MB, "gpu": CARDS}.items():
            if amount and name not in workflow.global_resources:
                workflow.register_resource(name, amount)


def keyed(specs, wildcard):
    """A job's spec as a parameter that triggers no rerun.

    The output's path already holds all that determines it. The rest, such as a folder's place or
    the batch size, may differ between studies that share the output. Snakemake does not track
    a parameter function that takes `threads`.
    """
    return lambda wildcards, threads: specs[wildcards[wildcard]].model_dump_json()


def model_threads(wildcards):
    """An equal share of the cores for each card. On a processor, more than 8 gain little."""
    return max(1, min(8, (workflow.cores or 1) // max(CARDS, 1)))


def model_resources(model_of, questions_of, tokens_per_question):
    """The resources of a rule that runs a model. Its input `model` is the download's record."""

    def on_this_machine():
        return workflow.local_exec and workflow.is_main_process and not workflow.dryrun

    def gpu(wildcards):
        model = model_of(wildcards)
        if model.device == "cpu":
            return None
        return (min(model.gpus, CARDS) or None) if on_this_machine() else model.gpus

    def mem_mb(wildcards, input, attempt):
        questions = questions_of(wildcards)
        wanted = estimate.memory_mb(input.model, model_of(wildcards), questions, attempt)
        return min(wanted, MEMORY_MB) if on_this_machine() else wanted

    def runtime(wildcards, input, attempt):
        tokens = questions_of(wildcards) * tokens_per_question(wildcards)
        return estimate.minutes(input.model, model_of(wildcards), tokens, attempt)

    return {"gpu": gpu, "mem_mb": mem_mb, "runtime": runtime}


def questions_in_shard(wildcards):
    start, stop = map(int, wildcards.rows.split("-"))
    return stop - start


def tokens_in_tree(sampling):
    """A prompt, and every answer at a quarter of the length limit."""
    return 100 + (sampling.samples + 1) * max(8, sampling.max_new_tokens // 4)


def downloaded_questions(wildcards):
    spec = plan.selections[wildcards.selection]
    return [] if spec.path else ancient(f"{WORK}/datasets/{spec.builtin}.parquet")


def generation_shard(wildcards):
    generation = plan.generation_of[wildcards.signal]
    return ancient(
        f"{WORK}/generation/{generation}/{wildcards.selection}/{wildcards.rows}.parquet"
    )
