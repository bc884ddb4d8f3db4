"""Compute signals: in memory for `Checker`, and shard by shard for the workflow."""

import inspect
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from secondguess.config.specs import SignalBatch, SignalSpec
from secondguess.models.toolkit import Toolkit
from secondguess.records import Generation, Origin, Signal
from secondguess.signals.own import fill_own
from secondguess.signals.registry import OWN, SIGNALS
from secondguess.storage import store
from secondguess.storage.journal import Journal
from secondguess.storage.shards import ShardFolder, fill_signal, holds_signal, read_first
from secondguess.storage.twins import twin_rows
from secondguess.tasks.extraction import with_final_answers

Compute = Callable[[Sequence[Generation]], Sequence[Signal]]


def _decodable(generations: Sequence[Generation], tokenizer: Any) -> tuple[list[Generation], Any]:
    """Return generations and one decoder for all. Without a tokenizer, tokens are renumbered."""
    if tokenizer is not None:
        plainly = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
        return [*generations], partial(tokenizer.decode, **plainly)
    pieces: list[str] = []
    shifted = []
    for found in generations:
        answers = [replace(a, tokens=a.tokens + len(pieces)) for a in found.answers]
        steps = replace(found.steps, top_tokens=found.steps.top_tokens + len(pieces))
        shifted.append(replace(found, answers=answers, steps=steps))
        pieces += found.pieces or []
    return shifted, lambda tokens: "".join(pieces[token] for token in tokens)


def prepare_signal(
    spec: SignalSpec, toolkit: Toolkit, generator: Toolkit, journal: Journal | None = None
) -> Compute:
    """Load what a signal needs. `generator` is the model that answered."""
    kind = SIGNALS[spec.signal]
    parameters, tools = inspect.signature(kind.compute).parameters, toolkit.tools_for(kind.compute)
    tokenizer = generator.tokenizer if "decode" in parameters and spec.generator.is_local else None
    if "prompter" in parameters:
        from secondguess.backends.transformers.sampler import prompter_of

        tools["prompter"] = prompter_of(toolkit, spec.examples, spec.wording)
    if "classifier" in parameters and spec.classifier:
        tools["classifier"] = toolkit.load_classifier(spec.classifier)
    if "toolkit" in parameters:
        tools["toolkit"] = toolkit
        if spec.helper.is_local:
            _ = toolkit.model, toolkit.tokenizer  # Loading is not timed.
    if "journal" in parameters:
        tools["journal"] = journal

    def compute(generations: Sequence[Generation]) -> Sequence[Signal]:
        given: dict[str, Any] = {"spec": spec} if "spec" in parameters else {}
        generations = [with_final_answers(found, spec.extraction) for found in generations]
        if kind.role in {"nli", "similarity"} and not spec.with_question:
            generations = [replace(generation, question="") for generation in generations]
        if "decode" in parameters:
            generations, given["decode"] = _decodable(generations, tokenizer)
        return kind.compute(generations, **tools, **given)

    return compute


def timed_signal(
    spec: SignalSpec,
    toolkit: Toolkit,
    generator: Toolkit,
    generations: list[Generation],
    journal: Journal | None = None,
) -> tuple[Sequence[Signal], Origin]:
    compute = prepare_signal(spec, toolkit, generator, journal)
    started = time.perf_counter()
    return compute(generations), toolkit.origin(started, len(generations))


def fill_batch(batch: SignalBatch) -> None:
    """Write each shard as soon as it is whole, so that a killed job goes on where it stopped."""
    first, folders = batch.shards[0].spec, cache(ShardFolder)
    toolkit = Toolkit(first.helper, store.read_json(batch.record)["revision"])
    if first.signal.startswith(OWN):  # Users' functions have jobs of their own.
        fill_own(batch.shards, toolkit)
        return
    generator = Toolkit(first.generator, store.read_json(batch.generator_record)["revision"])
    for shard in batch.shards:
        started = time.perf_counter()
        generations = read_first(shard.answers, shard.spec.samples, shard.count, shard.claims)
        if Path(shard.path).exists() and holds_signal(shard.path, generations):
            continue
        journal = Journal(Path(shard.path).with_suffix(".pending"))
        compute = partial(timed_signal, shard.spec, toolkit, generator, journal=journal)
        folder = folders(Path(shard.path).parents[1])
        known = twin_rows(generations, shard.twin, toolkit.revision)
        fill_signal(shard.path, generations, toolkit.revision, compute, folder, known)
        journal.clear()
        store.write_seconds(shard.timing, time.perf_counter() - started)
