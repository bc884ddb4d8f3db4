"""Further passes of a language model over stored answers: its internals, and what it says."""
