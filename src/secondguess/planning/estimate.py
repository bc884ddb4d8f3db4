"""How long a study's model jobs will take, and how much they will write. It is rough.

docs/performance.md compares the estimate with a real run.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from secondguess.jobspec import ModelSpec
from secondguess.planning.demands import parameters_of
from secondguess.planning.plan import Plan
from secondguess.planning.resources import nominal_parameters
from secondguess.planning.work import Run
from secondguess.planning.workload import Lengths, lengths_of, signal_tokens

_EFFICIENCY, _GPU_SPEED, _START_UP = 0.6, 5e13, 8  # the GPU's is assumed, and not measured
_TREE_BYTES, _SIGNAL_BYTES = 400, 100  # for each token of the tree, or of the answer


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


def processor_speed() -> float:
    """Of a float32 matrix product on all cores, in operations per second."""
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


def _signal_bytes(parts: list[str], parameters: float, answer: float) -> float:
    """A model of 32 layers has about this width, and each number of a state takes 2 bytes."""
    state = 2 * (parameters / 12 / 32) ** 0.5 * bool(parts)
    by_token = 1 + 8 * ("layers" in parts) + 5 * ("lags" in parts) + 1.5 * ("near" in parts)
    whole = 33 * ("last" in parts) + 100 * ("activations" in parts)
    return float(_SIGNAL_BYTES * answer + state * (whole + answer * by_token))


def estimate(plan: Plan, is_due: Callable[[str], bool], has_gpu: bool) -> Estimate:
    """Add up the jobs whose outputs are due. Rows that they will take over from others count."""
    found = Estimate()

    def add(model: ModelSpec, tokens: float, written: float) -> None:
        if (role := plan.role_of(model)) == "generator":
            found.tokens += tokens
            operations = 2 * parameters_of(plan, model) * tokens
        else:  # a helper's embeddings are much of its size, and none of its work
            operations = 2 * nominal_parameters(model.source, role) * tokens
        if has_gpu and model.device != "cpu":
            found.gpu += operations
        else:
            found.processor += operations / _gain(model.dtype)
        found.jobs += 1
        found.bytes += written

    def usual(run: Run) -> Lengths:
        return lengths_of(plan.generations[run.generation], plan.characters.get(run.selection))

    counts = {
        shard: (run, count)
        for run in plan.runs.values()
        for shard, count in zip(run.shards, run.counts, strict=True)
    }
    for shard, (run, count) in counts.items():
        model, lengths = plan.generations[run.generation].model, usual(run)
        if model.kind == "local" and is_due(shard):
            add(model, count * (lengths.prompt + lengths.tree), count * _TREE_BYTES * lengths.tree)
    for batch in (batch for batch in plan.batches.values() if is_due(batch.receipt)):
        lengths, size = usual(batch.run), parameters_of(plan, batch.model)
        if missing := [shard for shard in batch.shards if not Path(shard.path).exists()]:
            tokens = sum(shard.count * signal_tokens(shard.spec, lengths) for shard in missing)
            sizes = (s.count * _signal_bytes(s.spec.parts, size, lengths.answer) for s in missing)
            add(batch.model, tokens, sum(sizes))
    return found


def described(found: Estimate, cores: int) -> str:
    if not found.jobs:
        return "No local model has anything left to do."
    minutes = found.seconds(processor_speed(), cores) / 60
    span = f"{minutes / 60:.1f} hours" if minutes > 90 else f"{max(minutes, 1):.0f} min"
    where = "one GPU, whose speed is assumed" if found.gpu else "this processor"
    return (
        f"Estimate: {found.jobs} model jobs and {found.tokens:,.0f} tokens take about {span} on "
        f"{where}, and write {max(found.bytes / 1e6, 1):,.0f} MB. Downloads, endpoints, labels "
        "and training come on top."
    )
