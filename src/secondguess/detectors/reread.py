"""`reread` asks whether an answer stays probable when the question is put in another way."""

import numpy as np

from secondguess.detectors.probability import logprobs
from secondguess.detectors.registry import register
from secondguess.records import Floats, Generation
from secondguess.signals.rereading import Rereading, has_stop_step


def reread_terms(generation: Generation, rereading: Rereading) -> Floats:
    """Return the summed surprisal and entropy under the answer's own prompt, then the plain one."""
    own = logprobs(generation.greedy, include_eos=has_stop_step(generation.greedy))
    steps = -own, generation.steps.entropy[: len(own)], -rereading.logprobs, rereading.entropy
    return np.array([values.sum(dtype=np.float64) for values in steps])


@register("reread", "Reread", "ours, after prompt ensembles", in_papers=False)
def reread(generation: Generation, rereading: Rereading) -> float:
    """The sum of the answer's token surprisals and its steps' entropies, under two prompts.

    One is its own, and the other a plain one without the chat template. The step
    that ends the answer counts in both.
    """
    return float(reread_terms(generation, rereading).sum())
