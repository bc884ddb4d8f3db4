"""The answering model reads its answer once more, under a plain prompt."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from secondguess.backends.transformers.prompts import Prompter
from secondguess.records import Answer, Floats, Generation, Ints
from secondguess.signals.registry import signal


@dataclass(frozen=True)
class Rereading:
    """It has S steps: the answer's tokens under that prompt, and its end unless it was cut off."""

    logprobs: Floats  # (S,)
    entropy: Floats  # (S,)
    mean_states: Ints  # (3, d): over those steps, at three depths. They are bfloat16's bits.


def has_stop_step(answer: Answer) -> bool:
    """Tell whether a step after the answer's tokens ended it.

    None did if it was cut off, or if its last token holds the new line that ends it.
    """
    is_closed = answer.stop_logprob == 0 and answer.tokens[-1:].tolist() == [answer.stop_token]
    return answer.stop_token is not None and not is_closed


def _tokens(spec: object, prompt: float, answer: float) -> float:
    """No reasoning is read, and the examples only once for all questions."""
    return prompt + answer


@signal("rereading", Rereading, "generator", depends_on_seed=False, tokens=_tokens)
def rereading(generations: Sequence[Generation], model: Any, prompter: Prompter) -> list[Rereading]:
    from secondguess.signals.passes.rereading import read_again

    return read_again(model, prompter, generations)
