"""Read a site's settings, and make a SLURM request of a job's demand."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

from secondguess.cluster.cards import gigabytes_of, smallest_fitting
from secondguess.cluster.partitions import Node
from secondguess.errors import UserError
from secondguess.pipeline.cost import Demand

PROFILE = "SECONDGUESS_PROFILE"  # the profile sets it, so that the workflow and its jobs know
_PLAIN = re.compile(r"[\w.]+", re.ASCII)  # the types that Snakemake's plugin accepts

Resources = dict[str, int | str | None]


def _setting(name: str) -> str:
    return os.environ.get(f"SECONDGUESS_{name}", "").strip()


def _gpu_types(text: str) -> dict[str, float | None]:
    """Read `a100`, or several types with their GiB, as in `l4=24, a100-80gb=80`."""
    types: dict[str, float | None] = {}
    for entry in filter(None, map(str.strip, text.split(","))):
        found = re.fullmatch(r"([\w.+-]+)\s*(?:=\s*(\d+(?:\.\d+)?)\s*(?i:gi?b?)?)?", entry)
        if not found:
            raise UserError(
                f"'{entry}' is no GPU type. Set SECONDGUESS_GPU_TYPE to a type that `sinfo -o %G` "
                "lists, such as a100, or to several with their gigabytes, such as l4=24,a100=40."
            )
        types[found[1]] = float(found[2]) if found[2] else None
    return types


@dataclass(frozen=True)
class Site:
    partition: str = ""
    account: str = ""
    qos: str = ""
    constraint: str = ""
    cpus: int = 4
    gpu_types: dict[str, float | None] = field(default_factory=dict)  # with GiB, if stated
    gpus_by_gres: bool = False
    other_gres: str = ""

    @classmethod
    def from_environment(cls) -> Self:
        cpus = _setting("CPUS") or "4"
        if not cpus.isdecimal() or not int(cpus):
            raise UserError(
                f"SECONDGUESS_CPUS is '{cpus}'. Set it to a number of cores, such as 4."
            )
        entries = [entry.strip() for entry in _setting("GRES").split(",") if entry.strip()]
        gpus = [entry for entry in entries if entry.partition(":")[0].lower() == "gpu"]
        others = [entry for entry in entries if entry not in gpus]
        if len(others) > 1 or not all(_PLAIN.fullmatch(entry.replace(":", "")) for entry in others):
            raise UserError(
                f"SECONDGUESS_GRES is '{_setting('GRES')}'. Snakemake can ask for GPUs and one "
                "other resource, as in gpu:a100,scratch:100. Leave out the rest."
            )
        # Each model's `gpus` says how many, so a count is passed over.
        named = [re.sub(r":\d+$", "", entry).partition(":")[2] for entry in gpus]
        return cls(
            partition=_setting("PARTITION"),
            account=_setting("ACCOUNT"),
            qos=_setting("QOS"),
            constraint=_setting("CONSTRAINT"),
            cpus=int(cpus),
            gpu_types=_gpu_types(",".join(named)) | _gpu_types(_setting("GPU_TYPE")),
            gpus_by_gres=bool(gpus),
            other_gres="".join(others),
        )

    def own_nodes(self, nodes: Sequence[Node]) -> list[Node]:
        """Return the nodes of the chosen partitions, or of the default one."""
        if not self.partition:
            return [node for node in nodes if node.is_default]
        return [node for node in nodes if node.partition in self.partition.split(",")]

    def gpu_type(self, needed: float, gpus: int, nodes: Sequence[Node]) -> str:
        """Return the type to ask for, or nothing if any GPU will do. `needed` is in GiB."""
        if self.gpu_types:
            sizes = {name: size or gigabytes_of(name) for name, size in self.gpu_types.items()}
            return smallest_fitting(sizes, needed)
        offered = {name for node in nodes for name, count in node.gpus.items() if count >= gpus}
        sizes = {name: gigabytes_of(name) for name in sorted(offered)}
        too_small = [size for size in sizes.values() if size is not None and size < needed]
        # A constraint is the user's own way of choosing GPUs.
        return smallest_fitting(sizes, needed) if too_small and not self.constraint else ""

    def request(
        self, demand: Demand, parameters: float, nodes: Sequence[Node], attempt: int = 1
    ) -> Resources:
        """Return a job's resources, as Snakemake's SLURM plugin names them.

        A request beyond the partition's limits would wait for ever, so it stops at those.
        """
        nodes, gpus = self.own_nodes(nodes), demand.gpus
        amounts = demand.amounts(parameters, attempt)
        memory, minutes = amounts["mem_mb"], amounts["runtime"]
        kind = self.gpu_type(demand.gigabytes_per_gpu(parameters), gpus, nodes) if gpus else ""
        suited = [n for n in nodes if not gpus or kind in n.gpus or (n.gpus and not kind)]
        if suited:
            memory = min(memory, max(node.memory_mb for node in suited))
            minutes = min(minutes, max(node.minutes or minutes for node in suited))
        return {"mem_mb": memory, "runtime": minutes, **self._fixed, **self._gpus(kind, gpus)}

    @property
    def _fixed(self) -> Resources:
        """Return the resources that are set, leaving the rest to `--default-resources`."""
        named = {"slurm_partition": self.partition, "slurm_account": self.account}
        named |= {"qos": self.qos, "constraint": self.constraint}
        return {
            "nodes": 1,  # or SLURM may split the GPUs between nodes
            "cpus_per_task": self.cpus,  # `threads` is capped at the login node's cores
            **{name: value for name, value in named.items() if value},
        }

    @property
    def resource_names(self) -> list[str]:
        return ["mem_mb", "runtime", *self._fixed, *self._gpus("", 0)]

    def _gpus(self, kind: str, count: int) -> Resources:
        asked: Resources = dict.fromkeys(["gpu", "gpu_model", "slurm_extra"])
        asked["gres"] = self.other_gres or None
        if not count:
            return asked
        gpus = f"{kind}:{count}" if kind else str(count)
        if (kind and not _PLAIN.fullmatch(kind)) or (self.gpus_by_gres and self.other_gres):
            return asked | {"slurm_extra": f"--gpus-per-node={gpus}"}
        if self.gpus_by_gres:
            return asked | {"gres": f"gpu:{gpus}"}
        return asked | {"gpu": count, "gpu_model": kind or None}


def sbatch_options(request: Resources) -> list[str]:
    """Return the options that the plugin makes of a request."""
    flags = {"mem_mb": "mem", "runtime": "time", "cpus_per_task": "cpus-per-task"}
    flags |= {"slurm_partition": "partition", "slurm_account": "account"}
    flags |= {name: name for name in ("nodes", "qos", "constraint", "gres")}
    options = [f"--{flag}={request[name]}" for name, flag in flags.items() if request.get(name)]
    if request["gpu"]:
        kind = f"{request['gpu_model']}:" if request["gpu_model"] else ""
        options.append(f"--gpus={kind}{request['gpu']}")
    return [*options, str(request["slurm_extra"])] if request["slurm_extra"] else options
