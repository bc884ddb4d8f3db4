"""Signals are what further model passes add to a generation. Each registers itself in `SIGNALS`."""
