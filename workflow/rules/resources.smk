from dataclasses import replace
from functools import cache

import psutil

from secondguess.storage import store
from secondguess.config.specs import ModelCheck
from secondguess.pipeline import plugins
from secondguess.pipeline.cost import Demand
from secondguess.cluster import site as slurm
from secondguess.cluster.partitions import read_nodes
from secondguess.runtime.gpus import visible_gpus

# A cluster executor needs `jobs`, which Snakemake calls nodes.
ONE_MACHINE = workflow.is_main_process and workflow.nodes is None
GPUS = len(visible_gpus()) if ONE_MACHINE else 0
MEMORY_MB = psutil.virtual_memory().total * 9 // 10**7
HAS_GPU = bool(GPUS) or not ONE_MACHINE
DEMANDS = {
    output: replace(job.demand, has_gpu=HAS_GPU) for output, job in plan.jobs.items() if job.demand
}
SITE = None
if os.environ.get(slurm.PROFILE) and not ONE_MACHINE:
    with stopping_on_error():
        SITE = slurm.Site.from_environment()

# A study's own code and its `packages` may need more than the environments in envs/ have.
with stopping_on_error():
    MODEL_ENV, PLUGIN_ENV = plugins.environments(study, CORE_ENV, MODEL_ENV, bool(DEMANDS))

# On one machine, the scheduler hands out its memory and its cards, unless --resources does.
if ONE_MACHINE:
    for name, amount in {"mem_mb": MEMORY_MB, "gpu": GPUS}.items():
        if amount and name not in workflow.global_resources:
            workflow.register_resource(name, amount)
# One job at a time calls an endpoint, so that its `concurrency` holds.
if any(model.endpoint for model, _ in plan.downloads.values()):
    workflow.register_resource("endpoint", 1)


@cache
def known_nodes():
    """A dry run needs no SLURM, and a job that has been submitted need not ask again."""
    try:
        return read_nodes() if workflow.is_main_process else []
    except UserError:
        return []


def require_plugin_imports(due):
    if not workflow.deployment_settings.deployment_method and not due.isdisjoint(plan.jobs):
        with stopping_on_error():
            plugins.check_installed(study)


def model_threads(wildcards):
    """Each GPU gets an equal share of the cores. On a processor, more than 8 gain little."""
    return max(1, min(8, (workflow.cores or 1) // max(GPUS, 1)))


def request_of(demand, parameters, attempt):
    gpus = min(demand.gpus, GPUS) if ONE_MACHINE else demand.gpus
    if SITE:
        request = SITE.request(demand, parameters, known_nodes(), attempt)
    else:
        request = {"gpu": gpus or None, **demand.amounts(parameters, attempt)}
    # Sites ask for cards in several ways. This tells the job how many it must find.
    return request | {"held_gpus": gpus or None}


def resources_of(job_of):
    """Make a rule's resources from a function that gives a job's demand and its model's size."""
    names = SITE.resource_names if SITE else ["gpu", "mem_mb", "runtime"]

    def resource(name):
        return lambda wildcards, attempt: request_of(*job_of(wildcards), attempt)[name]

    return {name: resource(name) for name in [*names, "held_gpus"]}


def model_resources(output):
    """Make the resources of a rule that runs a model, from the pattern of its first output."""

    def job_of(wildcards):
        return plan.sized(DEMANDS[output.format(**wildcards)])

    return resources_of(job_of)


def largest_model(wildcards):
    """Return a job without work, for the model that needs the largest GPU."""
    checks = [ModelCheck(**check) for check in store.read_json(f"{DOCTOR}/models.json")["models"]]
    jobs = [(Demand(c.model, 0, 0, packed_bytes=c.packed_bytes), c.parameters) for c in checks]
    return max(jobs, key=lambda job: job[0].gigabytes_per_gpu(job[1]))


def role_to_check(wildcards, threads):
    """A model is checked before its download or its wait in a queue, if it has either ahead."""
    model, role = plan.downloads[RECORD.format(**wildcards)]
    return "" if not model.is_local or (model.fingerprint and ONE_MACHINE) else role


def download_environment(wildcards):
    return MODEL_ENV if plan.downloads[RECORD.format(**wildcards)][0].is_local else CORE_ENV
