"""Shards of the model stages, whose rows are too costly to compute twice.

A shard lies at `<settings>/<questions>/<rows>.parquet`. Beside its record, each row has a `basis`,
the digest of what the record was computed from, and an `origin`. A new shard takes over the rows
that any finished shard with the same settings holds. So another `limit`, `shard_size` or `offset`,
or an edited question file, costs only the questions that are new.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from secondguess import store
from secondguess.errors import UserError
from secondguess.keys import digest
from secondguess.records import Claims, Generation, Origin, Question, Signal
from secondguess.store import File

log = logging.getLogger(__name__)


def fill_shard(
    path: File,
    bases: Sequence[str],
    revision: str,
    compute: Callable[[list[int]], tuple[Sequence[object], Origin]],
) -> None:
    """Write a row per basis, calling `compute` with the indices of those that no shard holds."""
    folder = Path(path).parents[1]
    rows = _finished_rows(folder, set(bases), revision)
    missing = [index for index, basis in enumerate(bases) if basis not in rows]
    log.info("%d of %d questions are already done.", len(bases) - len(missing), len(bases))
    if missing:
        records, origin = compute(missing)
        for index, record in zip(missing, records, strict=True):
            extra = {"basis": bases[index], "origin": store.encode(origin)}
            rows[bases[index]] = store.encode(record) | extra
    if not any(folder.glob("*/*.parquet")):
        write_verdict(folder, is_wrong=False)
    store.write_table(path, pa.Table.from_pylist([rows[basis] for basis in bases]))


def _verdict_file(place: File) -> Path:
    return Path(f"{place}.verdict.json")


def write_verdict(place: File, is_wrong: bool) -> None:
    """Note whether the work in a folder or file has a fault that has since been fixed."""
    store.write_json(_verdict_file(place), {"wrong": is_wrong})


def read_verdict(place: File) -> bool | None:
    file = _verdict_file(place)
    return bool(store.read_json(file)["wrong"]) if file.exists() else None


def _finished_rows(folder: Path, wanted: set[str], revision: str) -> dict[str, dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    for shard in sorted(folder.glob("*/*.parquet")):
        try:
            held = store.read_column([shard], "basis")
            useful = [i for i, basis in enumerate(held) if basis in wanted and basis not in rows]
            found = store.read_table(shard).take(useful).to_pylist() if useful else []
        except UserError:
            log.warning("Not reusing %s, which cannot be read.", shard)
            continue
        rows |= {row["basis"]: row for row in found if row["origin"]["revision"] == revision}
    return rows


def generation_basis(question: Question) -> str:
    given = [] if question.answer is None else [[question.answer, question.samples]]
    return digest(question.id, question.text, *filter(None, [question.context]), *given)


def signal_basis(generation: Generation) -> str:
    """All that a signal depends on, beside the settings in its path."""
    return digest(
        generation.question,
        [answer.tokens.tolist() for answer in generation.answers],
        generation.samples.tolist(),
        generation.steps.top_tokens.tolist(),
        *filter(None, [generation.context, generation.pieces]),
        *([claim.statement, claim.tokens] for claim in generation.claims),
    )


def fill_signal(
    path: File,
    generations: Sequence[Generation],
    revision: str,
    compute: Callable[[list[Generation]], tuple[Sequence[Signal], Origin]],
) -> None:
    bases = [signal_basis(generation) for generation in generations]
    fill_shard(path, bases, revision, lambda new: compute([generations[i] for i in new]))


def read_generations(paths: Iterable[File], samples: int) -> Iterator[Generation]:
    return (found.first_samples(samples) for found in store.read_records(Generation, paths))


def with_claims(generations: Sequence[Generation], path: File) -> list[Generation]:
    pairs = zip(generations, store.read_records(Claims, [path]), strict=False)
    return [replace(generation, claims=claims.matched) for generation, claims in pairs]


def read_first(path: File, samples: int, count: int, claims: File = "") -> list[Generation]:
    """Read the first `count` generations: a detector's `limit` may end inside a shard."""
    found = list(islice(read_generations([path], samples), count))
    return with_claims(found, claims) if claims else found


def holds_signal(path: File, generations: Sequence[Generation]) -> bool:
    """Tell whether a signal's shard was computed from these very answers."""
    return store.read_column([path], "basis") == [*map(signal_basis, generations)]


def read_signal(kind: type[Signal], path: File, generations: Sequence[Generation]) -> list[Signal]:
    if not holds_signal(path, generations):
        raise UserError(
            f"{path} was computed from answers that have since been sampled anew. Delete that file "
            "and run the same command again."
        )
    return [*store.read_records(kind, [path])]


def read_origins(paths: Iterable[File]) -> list[Origin]:
    return [Origin(**row) for row in store.read_column(paths, "origin")]
