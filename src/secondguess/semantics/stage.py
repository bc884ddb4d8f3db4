"""One shard of one signal."""

from collections.abc import Sequence

from secondguess.jobspec import SignalSpec
from secondguess.records import Generation, Origin, Signal
from secondguess.shards import fill_signal
from secondguess.store import File


def signal_shard(
    path: File,
    generations: Sequence[Generation],
    spec: SignalSpec,
    revision: str,
    generator_revision: str,
) -> None:
    fill_signal(
        path, generations, revision, lambda new: _compute(new, spec, revision, generator_revision)
    )


def _compute(
    generations: list[Generation], spec: SignalSpec, revision: str, generator_revision: str
) -> tuple[Sequence[Signal], Origin]:
    # Imported here: a shard whose rows are all finished needs no torch.
    from secondguess.models.loading import Stopwatch, load_tokenizer
    from secondguess.semantics.helpers import Helper

    helper, is_local = Helper(spec, revision), spec.generator.kind == "local"
    tokenizer = load_tokenizer(spec.generator, generator_revision) if is_local else None
    stopwatch = Stopwatch(helper.model, revision)
    found = helper.compute(spec, generations, tokenizer)
    return found, stopwatch.origin(len(found), helper.take_count())
