"""Which hallucination detector should I trust, for this model on this data?"""

__version__ = "0.1.0"
