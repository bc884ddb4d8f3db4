"""Score stored generations."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from secondguess import store
from secondguess.detectors.catalog import find
from secondguess.jobspec import DetectorSpec
from secondguess.records import SIGNALS, Generation
from secondguess.shards import read_generations, read_signal
from secondguess.store import File

SWEPT_DETECTORS = ("aic", "ppl-aic", "energy-aic")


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


def score_sweep(
    shards: Sequence[File],
    axis: str,
    values: Sequence[float] | None,
    samples: int,
    options: Mapping[str, Mapping[str, object]],
) -> pa.Table:
    """Columns: value, id, detector, score. `values` of None on the axis `layers` means all."""
    rows = []
    scorers = {}
    for drawn in store.read_records(Generation, shards):
        for value in range(len(drawn.last_states.means)) if values is None else values:
            generation = drawn.first_samples(int(value) if axis == "samples" else samples)
            for name in SWEPT_DETECTORS:
                if (name, value) not in scorers:
                    layer = {"layer": value} if axis == "layers" else {}
                    scorers[name, value] = find(name).bind({**options.get(name, {}), **layer})
                rows.append((float(value), drawn.id, name, scorers[name, value](generation, {})))
    value_column, ids, names, scores = zip(*rows, strict=True)
    return pa.table({"value": value_column, "id": ids, "detector": names, "score": _rounded(scores)})


def _rounded(scores: Sequence[float]) -> pa.Array:
    """To 12 digits, so that scores that are equal in exact arithmetic tie on every machine."""
    return pa.array(np.array([float(f"{score:.12g}") for score in scores]))
