"""Score stored generations."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np
import pyarrow as pa

from secondguess import store
from secondguess.detectors.catalog import SWEPT_DETECTORS, find
from secondguess.jobspec import DetectorSpec, SweepSpec
from secondguess.records import SIGNALS, Generation
from secondguess.shards import read_generations, read_signal
from secondguess.store import File


def score_shards(
    spec: DetectorSpec, shards: Sequence[File], signal_shards: Mapping[str, Sequence[File]]
) -> pa.Table:
    """Columns: id, score."""
    scorer = find(spec.method)
    score = scorer.bind(spec.options)
    ids, scores = [], []
    for number, shard in enumerate(shards):
        generations = list(read_generations([shard], spec.samples))
        signals = {
            name: read_signal(SIGNALS[name][0], signal_shards[name][number], generations)
            for name in scorer.signals
        }
        for row, generation in enumerate(generations):
            ids.append(generation.id)
            scores.append(score(generation, {name: found[row] for name, found in signals.items()}))
    return pa.table({"id": ids, "score": _rounded(scores)})


def score_sweep(spec: SweepSpec, shards: Sequence[File]) -> pa.Table:
    """Columns: setting, id, detector, score."""

    @cache
    def scorer(name: str, setting: float) -> Callable[..., float]:
        layer = {"layer": setting} if spec.axis == "layers" else {}
        return find(name).bind(spec.options.get(name, {}) | layer)

    rows = []
    for drawn in store.read_records(Generation, shards):
        for setting in spec.settings or range(len(drawn.last_states.means)):
            generation = drawn.first_samples(
                int(setting) if spec.axis == "samples" else spec.samples
            )
            for name in SWEPT_DETECTORS:
                rows.append((float(setting), drawn.id, name, scorer(name, setting)(generation, {})))
    settings, ids, names, scores = zip(*rows, strict=True)
    # float32 halves a committed file that has a score for every layer.
    narrow = _rounded(scores).cast(pa.float32())
    return pa.table({"setting": settings, "id": ids, "detector": names, "score": narrow})


def _rounded(scores: Sequence[float]) -> pa.Array:
    """To 12 digits, so that scores that are equal in exact arithmetic tie on every machine."""
    return pa.array(np.array([float(f"{score:.12g}") for score in scores]))
