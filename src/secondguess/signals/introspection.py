"""The answering model computes these signals itself. `passes` holds their numerics."""

from collections.abc import Sequence
from typing import Any

from secondguess.backends.transformers.prompts import Prompter
from secondguess.config.specs import SignalSpec
from secondguess.records import (
    Echoes,
    Features,
    Generation,
    Inspection,
    Statement,
    Verdict,
    Verdicts,
)
from secondguess.signals.registry import signal

Generations = Sequence[Generation]


@signal("inspection", Inspection, "generator", depends_on_seed=False)
def inspection(generations: Generations, model: Any, prompter: Prompter) -> list[Inspection]:
    from secondguess.signals.passes.internals import inspect

    return inspect(model, generations, prompter)


@signal("verdict", Verdict, "generator", depends_on_seed=False)
def verdict(generations: Generations, model: Any, prompter: Prompter) -> list[Verdict]:
    from secondguess.signals.passes.asking import verdicts

    return verdicts(model, prompter, generations)


@signal("statement", Statement, "generator", depends_on_seed=False)
def statement(
    generations: Generations, model: Any, prompter: Prompter, spec: SignalSpec
) -> list[Statement]:
    from secondguess.signals.passes.asking import statements

    return statements(model, prompter, generations, spec.generator.batch_size)


@signal("model_features", Features, "generator", depends_on_seed=False, has_parts=True)
def features(
    generations: Generations, model: Any, prompter: Prompter, spec: SignalSpec
) -> list[Features]:
    from secondguess.signals.passes.features import capture

    cue = prompter.for_any(generations).cue_length
    return capture(model, generations, spec.parts, cue, prompter)


@signal("claim_verdicts", Verdicts, "generator", level="claim")
def claim_verdicts(generations: Generations, model: Any, prompter: Prompter) -> list[Verdicts]:
    from secondguess.signals.passes import asking

    return asking.claim_verdicts(model, prompter, generations)


@signal("claim_echoes", Echoes, "generator", level="claim")
def claim_echoes(generations: Generations, model: Any, prompter: Prompter) -> list[Echoes]:
    from secondguess.signals.passes.echoes import echoes

    return echoes(model, generations, prompter)
