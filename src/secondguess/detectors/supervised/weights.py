"""A learner keeps all that it has learnt as named plain arrays, which a file can hold."""

from secondguess.records import Floats

Weights = dict[str, Floats]  # saved detectors use these names, so they must not change


def nested(prefix: str, weights: Weights) -> Weights:
    return {f"{prefix}/{name}": values for name, values in weights.items()}


def unnested(prefix: str, weights: Weights) -> Weights:
    start = f"{prefix}/"
    return {name.removeprefix(start): v for name, v in weights.items() if name.startswith(start)}
