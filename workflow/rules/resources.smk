from functools import cache

import psutil

from secondguess import store
from secondguess.jobspec import ModelCheck
from secondguess.planning.resources import Demand
from secondguess.cluster import site as slurm
from secondguess.cluster.partitions import read_nodes
from secondguess.gpus import visible_cards
from secondguess.planning.demands import demands_of, parameters_of

# A cluster executor needs `jobs`, which Snakemake calls nodes.
ONE_MACHINE = workflow.is_main_process and workflow.nodes is None
CARDS = len(visible_cards()) if ONE_MACHINE else 0
MEMORY_MB = psutil.virtual_memory().total * 9 // 10**7
DEMANDS = demands_of(plan, has_gpu=bool(CARDS) or not ONE_MACHINE)
SITE = None
if os.environ.get(slurm.PROFILE) and not ONE_MACHINE:
    with stopping_on_error():
        SITE = slurm.Site.from_environment()

# On one machine, the scheduler hands out its memory and its cards, unless --resources does.
if ONE_MACHINE:
    for name, amount in {"mem_mb": MEMORY_MB, "gpu": CARDS}.items():
        if amount and name not in workflow.global_resources:
            workflow.register_resource(name, amount)
# One job at a time calls an endpoint, so that its `concurrency` holds.
if any(model.endpoint for model in plan.downloads.values()):
    workflow.register_resource("endpoint", 1)


@cache
def known_nodes():
    """A dry run needs no SLURM, and a job that has been submitted need not ask again."""
    try:
        return read_nodes() if workflow.is_main_process else []
    except UserError:
        return []


def model_threads(wildcards):
    """An equal share of the cores for each card. On a processor, more than 8 gain little."""
    return max(1, min(8, (workflow.cores or 1) // max(CARDS, 1)))


def request_of(demand, parameters, attempt):
    gpus = min(demand.gpus, CARDS) if ONE_MACHINE else demand.gpus
    if SITE:
        request = SITE.request(demand, parameters, known_nodes(), attempt)
    else:
        request = {"gpu": gpus or None, **demand.amounts(parameters, attempt)}
    # Sites ask for cards in several ways. This tells the job how many it must find.
    return request | {"held_gpus": gpus or None}


def resources_of(job_of):
    """The resources of a rule, from a function that gives a job's demand and its model's size."""
    names = SITE.resource_names if SITE else ["gpu", "mem_mb", "runtime"]

    def resource(name):
        return lambda wildcards, attempt: request_of(*job_of(wildcards), attempt)[name]

    return {name: resource(name) for name in [*names, "held_gpus"]}


def model_resources(output):
    """The resources of a rule that runs a model, from the pattern of its first output."""

    def job_of(wildcards):
        demand = DEMANDS[output.format(**wildcards)]
        return demand, parameters_of(plan, demand.model)

    return resources_of(job_of)


def largest_model(wildcards):
    """A job without work, for the model that needs the largest card."""
    checks = [ModelCheck(**check) for check in store.read_json(f"{DOCTOR}/models.json")["models"]]
    jobs = [(Demand(c.model, c.model.device != "cpu", 0, 0), c.parameters) for c in checks]
    return max(jobs, key=lambda job: job[0].card_gigabytes(job[1]))
