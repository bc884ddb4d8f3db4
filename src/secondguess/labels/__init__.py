"""An answer's quality in [0, 1], against the best of its references."""

from secondguess.labels.plugins import label

__all__ = ["label"]
