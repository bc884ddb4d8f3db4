"""Read what SLURM says of its partitions."""

import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

from secondguess.errors import UserError, first_line

_GPUS = re.compile(r"(?:^|,)gpu:(?:([^:,(]+):)?(\d+)(?=[,(]|$)")


@dataclass(frozen=True)
class Node:
    """A node is listed once for each partition that it belongs to."""

    partition: str
    is_default: bool
    is_up: bool
    minutes: int | None  # the partition's time limit, if it has one
    memory_mb: int
    gpus: dict[str, int]  # by type, which is empty where the site names none


def call_slurm(command: Sequence[str]) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=False, timeout=20)
    except (FileNotFoundError, subprocess.TimeoutExpired) as error:
        raise UserError(
            f"SLURM does not answer: {first_line(error)}. Run this on a cluster's login node."
        ) from None


def _minutes(limit: str) -> int | None:
    found = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d+", limit)
    if not found:
        return None
    days, hours, minutes = map(int, found.groups("0"))
    return (days * 24 + hours) * 60 + minutes


def parse_nodes(listing: str) -> list[Node]:
    nodes = []
    for line in listing.splitlines():
        if line.count("|") != 4:  # a federation puts each cluster's name above its nodes
            continue
        name, state, limit, memory, gres = line.strip().split("|")
        gpus = {kind: int(count) for kind, count in _GPUS.findall(gres)}
        is_default, is_up = name.endswith("*"), state == "up"
        nodes.append(Node(name.rstrip("*"), is_default, is_up, _minutes(limit), int(memory), gpus))
    return nodes


def read_nodes() -> list[Node]:
    found = call_slurm(["sinfo", "--all", "--noheader", "--Node", "--format=%P|%a|%l|%m|%G"])
    if found.returncode:
        said = found.stderr.strip().rpartition("\n")[2]
        raise UserError(f"SLURM does not answer: {said}. Run this on a cluster's login node.")
    return parse_nodes(found.stdout)
