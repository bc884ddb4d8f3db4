"""Fill a batch of signal shards with one loaded model."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from secondguess import store
from secondguess.jobspec import SignalBatch, SignalSpec
from secondguess.records import Generation, Origin, Signal
from secondguess.shards import fill_signal, holds_signal, read_first

Compute = Callable[[SignalSpec, list[Generation]], tuple[Sequence[Signal], Origin]]


def fill_batch(batch: SignalBatch, revision: str, compute: Compute) -> None:
    """Each shard is kept as soon as it is whole, so a killed job goes on where it stopped."""
    for shard in batch.shards:
        started = time.perf_counter()
        generations = read_first(shard.answers, shard.spec.samples, shard.count, shard.claims)
        if Path(shard.path).exists() and holds_signal(shard.path, generations):
            continue
        fill_signal(shard.path, generations, revision, partial(compute, shard.spec))
        # In the form of Snakemake's benchmarks. Any study that reads the shard counts its time.
        store.write_text(shard.timing, f"s\n{time.perf_counter() - started:.4f}\n")
