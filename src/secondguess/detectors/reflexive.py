"""These detectors ask the model how sure it is."""

import re

import numpy as np

from secondguess.detectors.registry import register
from secondguess.records import Generation, Statement, Verdict

# A number that is no part of a word, a percent sign, and what would make it mean something else.
_NUMBER = re.compile(
    r"(?<![\w.])(-?\d*\.?\d+)\s*(%|percent)?(\s*/|,\d|e-?\d|\s*(?:in|out of) \d)?", re.I | re.A
)


@register(
    "verbalized",
    "Verbalized",
    "Tian et al., 2023",
    deviation="Only the two-step form: the one-step form would answer the question anew.",
)
def verbalized(generation: Generation, statement: Statement) -> float:
    """1 - the probability that the model states in a second turn.

    The reply's first number must be a decimal from 0 to 1 or a percentage, or the score is NaN.
    """
    found = _NUMBER.search(statement.text)
    if not found or found[3]:
        return np.nan
    probability = float(found[1]) / (100 if found[2] else 1)
    return 1 - probability if 0 <= probability <= 1 else np.nan


@register(
    "p-true",
    "P(True)",
    "Kadavath et al., 2022",
    deviation="Asked in a second turn, without samples, and normalised over the two words.",
)
def p_true(generation: Generation, verdict: Verdict) -> float:
    """Minus the log of P(true) / (P(true) + P(false)), when the model is asked about its answer."""
    return float(np.logaddexp(0, -verdict.log_odds))
