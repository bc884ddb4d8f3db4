"""Hallucination detectors are pure functions, for which higher always means more likely wrong."""

# Importing a module registers its detectors, and tables list them in this order.
# isort: off
from secondguess.detectors import probability, semantic, consistency, graph  # noqa: F401
from secondguess.detectors.spectral import aic, couple
from secondguess.detectors import density, attention, reflexive, claims  # noqa: F401
from secondguess.detectors import reread, trained  # noqa: F401
from secondguess.detectors import unigram, neighbours, semantic_energy  # noqa: F401
from secondguess.detectors import windows, votes, options, given  # noqa: F401
from secondguess.detectors import grounding  # noqa: F401
from secondguess.detectors.plugins import detector

__all__ = ["aic", "couple", "detector"]
