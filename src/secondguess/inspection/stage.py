"""One shard of a signal that the answering model computes itself."""

from collections.abc import Sequence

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

    from secondguess.generation.prompts import Prompter
    from secondguess.inspection import asking, internals
    from secondguess.models.loading import Stopwatch, load_model, load_tokenizer

    model = load_model(AutoModelForCausalLM, spec.generator, revision)
    prompter = Prompter(load_tokenizer(spec.generator, revision), spec.examples, spec.wording)
    stopwatch = Stopwatch(model, revision)
    found: Sequence[Signal]
    match spec.signal:
        case "inspection":
            found = internals.inspect(model, generations)
        case "verdict":
            found = asking.verdicts(model, prompter, generations)
        case "statement":
            found = asking.statements(model, prompter, generations, spec.generator.batch_size)
    return found, stopwatch.origin(len(found), len(found))
