"""One shard of a signal that the answering model computes itself."""

from collections.abc import Sequence
from typing import Any

from secondguess.jobspec import SignalSpec
from secondguess.records import Generation, Origin, Signal
from secondguess.shards import fill_signal
from secondguess.store import File


def inspection_shard(
    path: File, generations: Sequence[Generation], spec: SignalSpec, revision: str
) -> None:
    fill_signal(path, generations, revision, lambda new: _compute(new, spec, revision))


def _compute(
    generations: list[Generation], spec: SignalSpec, revision: str
) -> tuple[Sequence[Signal], Origin]:
    # Imported here: a shard whose rows are all finished needs no torch.
    from transformers import AutoModelForCausalLM

    from secondguess.models.loading import Stopwatch, load_model, load_tokenizer

    model = load_model(AutoModelForCausalLM, spec.generator, revision)
    tokenizer = load_tokenizer(spec.generator, revision)
    stopwatch = Stopwatch(model, revision)
    found = own_signal(spec, model, tokenizer, generations)
    return found, stopwatch.origin(len(found), len(found))


def own_signal(
    spec: SignalSpec, model: Any, tokenizer: Any, generations: Sequence[Generation]
) -> Sequence[Signal]:
    from secondguess.generation.prompts import Prompter
    from secondguess.inspection import asking, echoes, features, internals

    if spec.signal == "inspection":
        return internals.inspect(model, generations)
    if spec.signal == "claim_echoes":
        return echoes.echoes(model, generations)
    if spec.signal == "claim_verdicts":
        return asking.claim_verdicts(model, tokenizer, generations)
    prompter = Prompter(tokenizer, spec.examples, spec.wording)
    if spec.signal == "model_features":
        return features.capture(model, generations, spec.parts, prompter.cue_length)
    if spec.signal == "verdict":
        return asking.verdicts(model, prompter, generations)
    return asking.statements(model, prompter, generations, spec.generator.batch_size)
