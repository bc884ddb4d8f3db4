"""Take a signal's rows over from a twin: the same questions, with other samples.

That is sound for a signal that reads only the greedy answer, and only where the two runs have the
same one. A server, or a model in 16 bits, does not always repeat itself.
"""

from collections.abc import Sequence
from typing import Any

from secondguess.records import Generation, Ints
from secondguess.storage import store
from secondguess.storage.keys import digest
from secondguess.storage.shards import read_first, signal_basis


def answer_basis(generation: Generation) -> str:
    """Digest the greedy answer. The numbers of a server's tokens depend on the samples too."""

    def spelt(tokens: Ints) -> list[Any]:
        numbers: list[int] = tokens.ravel().tolist()
        return [generation.pieces[n] for n in numbers] if generation.pieces else numbers

    answer = generation.greedy
    tokens = map(spelt, (answer.reasoning, answer.tokens, generation.steps.top_tokens))
    return digest(generation.id, answer.text, answer.reasoning_text, answer.stop_token, *tokens)


def twin_rows(
    generations: Sequence[Generation], twin: tuple[str, str, int] | None, revision: str
) -> dict[str, dict[str, Any]]:
    """Return rows for `generations`, by basis. `twin` has its answers, signal and sample count."""
    if twin is None:
        return {}
    answers, signal, samples = twin
    stored = {row["basis"]: row for row in store.read_table(signal).to_pylist()}
    rows = {}
    for own, other in zip(generations, read_first(answers, samples, len(generations)), strict=True):
        row = stored.get(signal_basis(other))
        if (
            row
            and row["origin"]["revision"] == revision
            and answer_basis(own) == answer_basis(other)
        ):
            origin = row["origin"] | {"seconds": 0.0}  # which are counted with the twin
            rows[signal_basis(own)] = row | {"basis": signal_basis(own), "origin": origin}
    return rows
