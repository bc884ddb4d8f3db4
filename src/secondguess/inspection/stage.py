"""The signals that the answering model computes itself."""

from collections.abc import Sequence
from typing import Any

from secondguess.jobspec import SignalSpec
from secondguess.records import Generation, Origin, Signal


class OwnSignals:
    """Computes any signal of one model, which is loaded when the first needs it."""

    def __init__(self, revision: str) -> None:
        self._revision = revision
        self._model: Any = None
        self._tokenizer: Any = None

    def __call__(
        self, spec: SignalSpec, generations: list[Generation]
    ) -> tuple[Sequence[Signal], Origin]:
        # Imported here: a shard whose rows are all finished needs no torch.
        from transformers import AutoModelForCausalLM

        from secondguess.models.loading import Stopwatch, load_model, load_tokenizer

        if self._model is None:
            self._model = load_model(AutoModelForCausalLM, spec.generator, self._revision)
            self._tokenizer = load_tokenizer(spec.generator, self._revision)
        stopwatch = Stopwatch(self._model, self._revision)
        found = own_signal(spec, self._model, self._tokenizer, generations)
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
