"""A helper model that is loaded when a signal first needs it."""

from collections.abc import Sequence
from typing import Any

from secondguess.jobspec import SignalSpec
from secondguess.records import Generation, Origin, Signal


class HelperSignals:
    """Computes any signal of one helper, for the answers of one model."""

    def __init__(self, revision: str, generator_revision: str) -> None:
        self._revision, self._generator_revision = revision, generator_revision
        self._helper: Any = None
        self._tokenizer: Any = None

    def __call__(
        self, spec: SignalSpec, generations: list[Generation]
    ) -> tuple[Sequence[Signal], Origin]:
        # Imported here: a shard whose rows are all finished needs no torch.
        from secondguess.models.loading import Stopwatch, load_tokenizer
        from secondguess.semantics.helpers import Helper

        if self._helper is None:
            self._helper = Helper(spec, self._revision)
            if spec.generator.kind == "local":
                self._tokenizer = load_tokenizer(spec.generator, self._generator_revision)
        stopwatch = Stopwatch(self._helper.model, self._revision)
        found = self._helper.compute(spec, generations, self._tokenizer)
        return found, stopwatch.origin(len(found), self._helper.take_count())
