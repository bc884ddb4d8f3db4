"""Signals are what further model passes add to a generation. Each registers itself in `SIGNALS`."""

from secondguess.signals.plugins import signal

__all__ = ["signal"]
