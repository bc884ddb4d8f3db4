"""How long a study's model jobs will take, and how much they will write. It is rough.

docs/performance.md compares the estimate with a real run.
"""

import time
from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cache
from pathlib import Path
from statistics import fmean

import numpy as np

from secondguess.pipeline.cost import nominal_parameters
from secondguess.pipeline.plan import Job, Plan
from secondguess.pipeline.work import record_of

_EFFICIENCY, _GPU_SPEED, _START_UP = 0.6, 5e13, 8  # the GPU's is assumed, and not measured
_SMALL_JOB = 1.5  # seconds, most of them for starting Python


@dataclass
class Estimate:
    tokens: float = 0  # that the answering models read or write
    processor: float = 0  # operations
    gpu: float = 0
    jobs: int = 0
    bytes: float = 0

    def seconds(self, speed: float, cores: int) -> float:
        loading = self.jobs * _START_UP / min(cores, 2)
        return self.processor / (_EFFICIENCY * speed) + self.gpu / _GPU_SPEED + loading


@cache
def processor_speed() -> float:
    """Time a float32 matrix product on all cores, in operations per second."""
    matrix, times = np.ones((1024, 1024), dtype=np.float32), []
    for _ in range(4):
        started = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - started)
    return 2 * 1024**3 / min(times)


@cache
def _gain(dtype: str) -> int:
    """bfloat16 instructions multiply twice as fast. Planning has no torch to ask."""
    flags = Path("/proc/cpuinfo")
    return 1 + (dtype in {"auto", "bfloat16"} and flags.exists() and "_bf16" in flags.read_text())


def _of_job(plan: Plan, job: Job, has_gpu: bool) -> Estimate:
    share = fmean(not Path(path).exists() for path in job.writes) if job.writes else 1
    if not (job.demand and job.demand.usual_tokens and share):
        return Estimate()
    found = Estimate(jobs=1, bytes=share * job.demand.stored_bytes)
    model, tokens = job.demand.model, share * job.demand.usual_tokens
    if (role := plan.downloads[record_of(model)][1]) == "generator":
        found.tokens = tokens
        operations = 2 * plan.parameters_of(model) * tokens
    else:  # a helper's embeddings are much of its size, and none of its work
        operations = 2 * nominal_parameters(model.source, role) * tokens
    if has_gpu and job.demand.on_gpu:
        found.gpu = operations
    else:
        found.processor = operations / _gain(model.dtype)
    return found


def estimate(plan: Plan, is_due: Callable[[str], bool], has_gpu: bool) -> Estimate:
    """Add up the jobs whose outputs are due. Rows that they will take over from others count."""
    due = [job for output, job in plan.jobs.items() if job.demand and is_due(output)]
    parts = [astuple(_of_job(plan, job, has_gpu)) for job in due]
    return Estimate(*map(sum, zip(*parts, strict=True)))


def job_seconds(plan: Plan, output: str, has_gpu: bool, cores: int) -> float | None:
    """Return how long a job should take, or None if it waits for a network or is not estimated."""
    job = plan.jobs.get(output)
    if job and (found := _of_job(plan, job, has_gpu)).jobs:
        return found.seconds(processor_speed(), cores)
    if job and (job.demand or job.rule.startswith(("download_", "request_", "consult_"))):
        return None
    return _SMALL_JOB / min(cores, 2)


def described(found: Estimate, cores: int) -> str:
    if not found.jobs:
        return "No local model has anything left to do."
    minutes = found.seconds(processor_speed(), cores) / 60
    span = f"{minutes / 60:.1f} hours" if minutes > 90 else f"{max(minutes, 1):.0f} min"
    where = "one GPU, whose speed is assumed" if found.gpu else "this processor"
    return (
        f"Estimate: {found.jobs} model job{'s' * (found.jobs > 1)} and {found.tokens:,.0f} tokens "
        f"take about {span} on {where}, and write {max(found.bytes / 1e6, 1):,.0f} MB. Downloads, "
        "endpoints, labels and training come on top."
    )
