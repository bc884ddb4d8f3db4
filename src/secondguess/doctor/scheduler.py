"""Check that SLURM will grant a study's requests. Nothing is submitted."""

from collections.abc import Iterator, Sequence
from functools import partial

from secondguess.cluster.partitions import Node, call_slurm
from secondguess.cluster.site import Site, sbatch_options
from secondguess.doctor.findings import Finding, Level, finding_of
from secondguess.errors import UserError, unknown
from secondguess.pipeline.cost import Demand

Job = tuple[Demand, float]  # with its model's number of parameters


def _check_partition(site: Site, nodes: Sequence[Node], jobs: Sequence[Job]) -> str:
    names = {node.partition for node in nodes}
    for name in filter(None, site.partition.split(",")):
        if name not in names:
            raise UserError(f"{unknown('partition', name, names)} Correct SECONDGUESS_PARTITION.")
    own = [node for node in site.own_nodes(nodes) if node.is_up]
    title = ", ".join(sorted({node.partition for node in own}))
    if not own:
        raise UserError(
            "The partition is down, or there is no default one. Set SECONDGUESS_PARTITION to one "
            f"of: {', '.join(sorted({node.partition for node in nodes if node.is_up}))}."
        )
    if not (gpus := max(demand.gpus for demand, _ in jobs)):
        return f"{title}, without GPUs"
    if not any(sum(node.gpus.values()) >= gpus for node in own):
        others = sorted({node.partition for node in nodes if sum(node.gpus.values()) >= gpus})
        remedy = f"Set SECONDGUESS_PARTITION to one of: {', '.join(others)}."
        if not others:
            remedy = "No other has. Lower the models' `gpus`, or give them `device: cpu`."
        raise UserError(f"No node of {title} has {gpus} GPU(s). {remedy}")
    offered = {kind for node in own for kind in node.gpus if kind}
    for kind in site.gpu_types.keys() - offered:
        raise UserError(f"{unknown('GPU type', kind, offered)} Correct SECONDGUESS_GPU_TYPE.")
    return f"{title}, with GPUs of the types {', '.join(sorted(offered)) or '(unnamed)'}"


def _beyond_limits(site: Site, nodes: Sequence[Node], jobs: Sequence[Job]) -> Iterator[Finding]:
    """Requests are generous, so a run still tries such jobs, at the limit."""
    faults: dict[tuple[str, str], str] = {}
    for demand, parameters in sorted(jobs, key=lambda job: job[0].minutes(job[1])):
        asked, name = site.request(demand, parameters, nodes), demand.model.source
        if (minutes := demand.minutes(parameters)) != asked["runtime"]:
            faults[name, "time"] = (
                f"A job may take {minutes} minutes, and the partition's time limit is "
                f"{asked['runtime']}. Lower `shard_size`, or choose another partition."
            )
        if (memory := demand.memory_mb(parameters)) != asked["mem_mb"]:
            faults[name, "memory"] = (
                f"A job may need {memory} MB of memory, and the partition's nodes have "
                f"{asked['mem_mb']}. Choose another partition, or a `dtype` of 16 bits."
            )
        sizes = [*site.gpu_types.values()]
        if demand.gpus and sizes and all(sizes):
            needed, largest = demand.gigabytes_per_gpu(parameters), max(filter(None, sizes))
            if needed > largest:
                faults[name, "card"] = (
                    f"It needs {needed:.0f} GB on each card, and the largest type has "
                    f"{largest:.0f}. Raise its `gpus`, or add a type to SECONDGUESS_GPU_TYPE."
                )
    return (Finding(name, text, "problem") for (name, _), text in faults.items())


def _check_requests(site: Site, nodes: Sequence[Node], jobs: Sequence[Job]) -> str:
    """SLURM itself knows the account's, the QOS's and the constraint's rules."""
    requests = [site.request(*job, nodes) for job in jobs]
    minutes = [int(request["runtime"] or 0) for request in requests]
    longest = {}  # for each kind of card
    for _, request in sorted(zip(minutes, requests, strict=True), key=lambda pair: pair[0]):
        longest[*(request[name] for name in ("gpu", "gpu_model", "gres", "slurm_extra"))] = request
    for options in map(sbatch_options, longest.values()):
        found = call_slurm(["sbatch", "--test-only", *options, "--wrap=true"])
        if found.returncode:
            raise UserError(
                f"SLURM refuses `sbatch {' '.join(options)}`: {' '.join(found.stderr.split())}\n"
                "Correct the site's settings, which docs/cluster.md lists."
            )
    return (
        f"{len(jobs)} jobs ask for {sum(minutes) / 60:.1f} hours, the longest for "
        f"{max(minutes)} minutes, and SLURM accepts that"
    )


def check_scheduler(site: Site, nodes: Sequence[Node], jobs: Sequence[Job]) -> list[Finding]:
    if not jobs:
        return [Finding("Requests", "no job is left to submit")]
    partition = finding_of("Partition", partial(_check_partition, site, nodes, jobs), "fatal")
    if partition.is_fault:
        return [partition]
    # One model's request may be refused while the others' are granted.
    level: Level = "problem" if len({demand.gpus for demand, _ in jobs}) > 1 else "fatal"
    requests = finding_of("Requests", partial(_check_requests, site, nodes, jobs), level)
    return [partition, *_beyond_limits(site, nodes, jobs), requests]
