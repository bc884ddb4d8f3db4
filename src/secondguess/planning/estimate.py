"""How long a study's model jobs will take, and how much they will write. It is rough.

The counts are means of the committed studies, with nine samples. docs/performance.md compares the
estimate with real runs.
"""

import contextlib
import math
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from secondguess.jobspec import GenerationSpec, ModelSpec
from secondguess.planning.plan import Plan
from secondguess.planning.resources import parameters_in
from secondguess.planning.work import Run
from secondguess.records import SIGNALS

# Tokens: of a question, of its greedy answer, and of what each sample adds to the tree.
_TOKENS = {
    "qa": (18.0, 5.2, 3.5),
    "translation": (40.0, 24.0, 18.5),
    "summarisation": (170.0, 27.0, 20.5),
}
_FRAME = 10  # a chat template's tokens around a question
_PAIRS = {"clusters": 1.5, "similarity": 3, "entailment": 3.7, "support": 0.6, "agreement": 1.1}
_PAIRS_PER_TOKEN = 13  # of CCP, after its cache
_HELPERS = {"large": 305e6, "MiniLM": 11e6, "": 43e6}  # parameters, without the embeddings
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


def _parameters(plan: Plan, model: ModelSpec) -> float:
    """Before the download, by the size in its name. One without is taken for 1B."""
    with contextlib.suppress(FileNotFoundError):
        return parameters_in(plan.record_of(model))
    named = re.search(r"(\d+(?:\.\d+)?)([mb])\b", model.source.lower().replace("_", "-"))
    return float(named[1]) * {"m": 1e6, "b": 1e9}[named[2]] if named else 1e9


def _lengths(plan: Plan, run: Run, spec: GenerationSpec) -> tuple[float, float, float]:
    """A question's own prompt, its answer and its tree."""
    asked, answer, further = _TOKENS[spec.wording.task]
    if run.selection in plan.characters:  # about four to a token
        asked, given = (count / 4 for count in plan.characters[run.selection])
        answer, further = (
            (given, min(given, spec.sampling.max_new_tokens)) if given else (answer, further)
        )
    samples = min(spec.sampling.samples, 1.5 * (spec.sampling.adaptive or math.inf))
    return asked + _FRAME, answer, answer + further * samples


def _helper_tokens(signal: str, samples: int, text: float, answer: float, tree: float) -> float:
    kind = signal.removeprefix("claim_")
    if kind == "alternatives":
        return _PAIRS_PER_TOKEN * answer * 6
    if kind.endswith("relevance"):
        return (tree if signal == "relevance" else answer) * 2 * min(text, 60)
    return _PAIRS.get(kind, 0.3) * samples * 2 * text


def _signal_bytes(parts: list[str], parameters: float, answer: float) -> float:
    """A model of 32 layers has about this width, and each number of a state takes 2 bytes."""
    state = 2 * (parameters / 12 / 32) ** 0.5 * bool(parts)
    by_token = 1 + 8 * ("layers" in parts) + 5 * ("lags" in parts) + 1.5 * ("near" in parts)
    whole = 33 * ("last" in parts) + 100 * ("activations" in parts)
    return float(_SIGNAL_BYTES * answer + state * (whole + answer * by_token))


def estimate(plan: Plan, is_due: Callable[[str], bool], has_gpu: bool) -> Estimate:
    """Of the shards that are due. Rows that another shard holds count, though they are reused."""
    found = Estimate()

    def add(model: ModelSpec, operations: float, written: float) -> None:
        on_gpu = has_gpu and model.device != "cpu"
        found.gpu += operations * on_gpu
        found.processor += operations * (not on_gpu) / _gain(model.dtype)
        found.jobs += 1
        found.bytes += written

    def count(shard: str) -> int:
        start, stop = map(int, Path(shard).stem.split("-"))
        return stop - start

    runs = {shard: run for run in plan.runs.values() for shard in run.shards}
    for shard, answers in {**{shard: shard for shard in runs}, **plan.answers_of}.items():
        spec = plan.generations[runs[answers].generation]
        if not is_due(shard):
            continue
        prompt, answer, tree = _lengths(plan, runs[answers], spec)
        signal = plan.signals.get(Path(shard).parts[-3])
        role = SIGNALS[signal.signal][1] if signal else "generator"
        if role == "generator" and spec.model.kind == "local":
            size = _parameters(plan, spec.model)
            tokens = count(shard) * (prompt + (answer if signal else tree))
            written = _signal_bytes(signal.parts, size, answer) if signal else _TREE_BYTES * tree
            found.tokens += tokens
            add(spec.model, 2 * size * tokens, count(shard) * written)
        elif signal and role not in {"generator", "tagger"}:
            text = answer + (prompt - _FRAME) * signal.with_question + 2
            tokens = count(shard) * _helper_tokens(
                signal.signal, signal.samples, text, answer, tree
            )
            size = next(n for word, n in _HELPERS.items() if word in signal.helper.source)
            add(signal.helper, 2 * size * tokens, count(shard) * _SIGNAL_BYTES * answer)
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
