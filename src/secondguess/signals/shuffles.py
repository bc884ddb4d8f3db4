"""Ask a multiple-choice question again, with its options in other orders."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from secondguess.backends.transformers.prompts import Prompter
from secondguess.config.specs import SignalSpec
from secondguess.records import Floats, Generation, Question, with_options
from secondguess.signals.registry import signal
from secondguess.tasks.extraction import with_final_answers

ORDERS = 3  # beside the given one, so that each of four options stands once in every place


@dataclass(frozen=True)
class Shuffles:
    picks: list[str]  # for each order, the text of the option that the model picked, or ""
    logprobs: Floats  # (orders, options), with the options as given; NaN if no letter was likely


def shifts(options: int) -> list[int]:
    """Return by how many places the options are rotated for each order."""
    orders = min(ORDERS, options - 1)
    return [step * options // (orders + 1) for step in range(1, orders + 1)]


def _rotated(found: Generation, shift: int) -> Question:
    text = found.question.removesuffix(with_options("", found.choices))
    choices = [*found.choices[shift:], *found.choices[:shift]]
    return Question(
        found.id, text, [], found.context, image=found.image, choices=choices, history=found.history
    )


@signal("shuffles", Shuffles, "generator", depends_on_seed=False, reads_finals=True, passes=ORDERS)
def shuffles(
    generations: Sequence[Generation], model: Any, prompter: Prompter, spec: SignalSpec
) -> list[Shuffles]:
    from secondguess.backends.transformers.logits import Decoding
    from secondguess.backends.transformers.sampler import generate

    asked = [_rotated(g, shift) for g in generations for shift in shifts(len(g.choices))]
    answered = dict(
        generate(
            model,
            prompter.tokenizer,
            asked,
            Decoding.greedy(spec.max_new_tokens, spec.generator.thinking_budget),
            examples=spec.examples,
            wording=spec.wording,
            style=prompter.style,
            batch_size=spec.generator.batch_size,
        )
    )
    again, results = map(answered.__getitem__, range(len(asked))), []
    for found in generations:
        orders = shifts(len(found.choices))
        picks, logprobs = [], np.full((len(orders), len(found.choices)), np.nan, np.float32)
        for row, shift in enumerate(orders):
            other = with_final_answers(next(again), spec.extraction)
            picks.append(other.greedy.final)
            if other.option_logprobs is not None:
                logprobs[row] = np.roll(other.option_logprobs, shift)
        results.append(Shuffles(picks, logprobs))
    return results
