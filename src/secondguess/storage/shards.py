"""Store the model stages' rows in shards, and reuse them: they are too costly to compute twice.

A shard lies at `<settings>/<questions>/<rows>.parquet`. Beside its record, each row has a `basis`.
That is its cache key, the digest of what the record was computed from. A new shard takes over the
rows that any finished shard with the same settings holds. So another `limit`, `shard_size` or
`offset`, or an edited question file, costs only the questions that are new.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from secondguess.errors import UserError
from secondguess.records import Claims, Generation, Origin, OwnResult, Question, Signal, Turn
from secondguess.storage import store
from secondguess.storage.keys import digest
from secondguess.storage.store import File

log = logging.getLogger(__name__)


Compute = Callable[[list[int]], tuple[Sequence[object], Origin]]


class ShardFolder:
    """A folder holds the rows of one setting. It lists them once, so filling takes linear time.

    With `by_content`, a generation also serves the same question under another id.
    """

    def __init__(self, folder: Path, by_content: bool = False) -> None:
        self._folder, self._shards = folder, sorted(folder.glob("*/*.parquet"))
        self._places: dict[str, dict[Path, int]] = {}  # by basis, its row in each shard
        self._ids: dict[str, dict[str, None]] = {}  # by a question's text
        for shard in self._shards:
            for number, row in enumerate(_intact(shard, ["basis", "id", "question"])):
                self._places.setdefault(row["basis"], {})[shard] = number
                if by_content:
                    self._ids.setdefault(row["question"], {})[row["id"]] = None

    def _finished(self, bases: Iterable[str], revision: str) -> dict[str, dict[str, Any]]:
        wanted: dict[Path, dict[str, int]] = {}
        for basis in bases:
            for shard, number in self._places.get(basis, {}).items():
                wanted.setdefault(shard, {})[basis] = number
        rows: dict[str, dict[str, Any]] = {}
        for shard, numbers in wanted.items():
            if useful := [number for basis, number in numbers.items() if basis not in rows]:
                found = _intact(shard, None, useful)
                rows |= {
                    row["basis"]: row for row in found if row["origin"]["revision"] == revision
                }
        return rows

    def _moved(self, questions: Iterable[Question], revision: str) -> dict[str, dict[str, Any]]:
        """Return the rows that were stored for these questions under other ids."""
        earlier = [
            (generation_basis(replace(question, id=id_)), question)
            for question in questions
            for id_ in self._ids.get(question.asked, ())
        ]
        found, rows = self._finished((basis for basis, _ in earlier), revision), {}
        for basis, question in earlier:
            if basis in found and (own := generation_basis(question)) not in rows:
                rows[own] = found[basis] | {"id": question.id, "basis": own}
        return rows

    def has_answer(self) -> bool:
        """Tell whether any stored generation has an answer that was not lost."""

        def is_answered(row: dict[str, Any]) -> bool:
            # The answer may be a given one, so samples that were drawn beside it must show it too.
            first, *others = row["answers"]
            is_lost = bool(others) and all(one["truncated"] and not one["text"] for one in others)
            return bool(first["text"]) and not is_lost

        return any(
            is_answered(row) for shard in self._shards for row in _intact(shard, ["answers"])
        )

    def missing(self, bases: Sequence[str], revision: str) -> set[int]:
        """Return the indices of the bases that no shard holds."""
        rows = self._finished(bases, revision)
        return {index for index, basis in enumerate(bases) if basis not in rows}

    def fill(
        self,
        path: File,
        bases: Sequence[str],
        revision: str,
        compute: Compute,
        questions: Sequence[Question] = (),
        known: dict[str, dict[str, Any]] | None = None,
    ) -> None:
        """Write a row per basis. `compute` gets the indices of the bases that no shard holds."""
        rows = (known or {}) | self._moved(questions, revision) | self._finished(bases, revision)
        missing = [index for index, basis in enumerate(bases) if basis not in rows]
        if done := len(bases) - len(missing):
            log.info("%d of %d questions are already done.", done, len(bases))
        if missing:
            records, origin = compute(missing)
            encoded = store.encode(origin)
            for index, record in zip(missing, records, strict=True):
                rows[bases[index]] = store.encode(record) | {
                    "basis": bases[index],
                    "origin": encoded,
                }
        if not self._shards:
            write_verdict(self._folder, is_wrong=False)
        store.write_rows(path, [rows[basis] for basis in bases])
        self._shards.append(Path(path))
        for number, basis in enumerate(bases):
            self._places.setdefault(basis, {})[Path(path)] = number


def _intact(shard: Path, columns: list[str] | None, rows: Sequence[int] = ()) -> list[Any]:
    """Return the chosen rows, or all rows if none is chosen. A damaged shard gives no rows."""
    try:
        table = store.read_table(shard, columns)
    except store.DamagedFileError:
        log.warning("Not reusing %s, which is damaged.", shard)
        return []
    return [*(table.take(rows) if rows else table).to_pylist()]


def _verdict_file(place: File) -> Path:
    return Path(f"{place}.verdict.json")


def write_verdict(place: File, is_wrong: bool) -> None:
    """Note whether the work in a folder or file has a fault that has since been fixed."""
    store.write_json(_verdict_file(place), {"wrong": is_wrong})


def read_verdict(place: File) -> bool | None:
    file = _verdict_file(place)
    return bool(store.read_json(file)["wrong"]) if file.exists() else None


def _beside(image: str, history: list[Turn], logprobs: Sequence[object] = ()) -> list[object]:
    """An image's name is a digest of its content. In a mapping, no passage can equal these."""
    parts = {"image": Path(image).name, "history": history, "logprobs": logprobs}
    return [{name: store.encode(value)} for name, value in parts.items() if value]


def generation_basis(question: Question) -> str:
    given = [] if question.answer is None else [[question.answer, question.samples]]
    context = filter(None, [question.context])
    further = _beside(question.image, question.history, question.logprobs)
    return digest(question.id, question.asked, *context, *given, *further)


def content_basis(question: Question) -> str:
    """Digest all of a question but its id."""
    return generation_basis(replace(question, id=""))


def signal_basis(generation: Generation) -> str:
    """Digest all that a signal depends on, beside the settings in its path."""
    return digest(
        generation.question,
        [answer.tokens.tolist() for answer in generation.answers],
        generation.samples.tolist(),
        generation.steps.top_tokens.tolist(),
        *filter(None, [generation.context, generation.pieces]),
        *([claim.statement, claim.tokens] for claim in generation.claims),
        *_beside(generation.image, generation.history),
    )


def fill_signal(
    path: File,
    generations: Sequence[Generation],
    revision: str,
    compute: Callable[[list[Generation]], tuple[Sequence[Signal], Origin]],
    folder: ShardFolder | None = None,
    known: dict[str, dict[str, Any]] | None = None,
) -> None:
    bases, folder = [*map(signal_basis, generations)], folder or ShardFolder(Path(path).parents[1])
    folder.fill(
        path, bases, revision, lambda new: compute([generations[i] for i in new]), (), known
    )


def read_generations(paths: Iterable[File], samples: int) -> Iterator[Generation]:
    for found in store.read_records(Generation, paths):
        # Cutting costs half as much as reading, and many existing answers have no samples to cut.
        yield found.first_samples(samples) if len(found.samples) or found.spared else found


def with_claims(generations: Sequence[Generation], path: File) -> list[Generation]:
    pairs = zip(generations, store.read_records(Claims, [path]), strict=False)
    return [replace(generation, claims=claims.matched) for generation, claims in pairs]


def with_cells(generations: Sequence[Generation], path: File) -> list[Generation]:
    """Add what a shard of questions holds for detectors: given scores, and rows."""
    questions = [*store.read_records(Question, [path])][: len(generations)]
    if [question.id for question in questions] != [found.id for found in generations]:
        raise UserError(
            f"{path} holds other questions than were answered, so the dataset has changed between "
            "two downloads. Delete its files under results/work/, and run the same command again."
        )
    pairs = zip(generations, questions, strict=True)
    return [replace(found, scores=question.scores, row=question.row) for found, question in pairs]


def read_first(path: File, samples: int, count: int, claims: File = "") -> list[Generation]:
    """Read the first `count` generations: a detector's `limit` may end inside a shard."""
    found = list(islice(read_generations([path], samples), count))
    return with_claims(found, claims) if claims else found


def holds_signal(path: File, generations: Sequence[Generation], column: str = "basis") -> bool:
    """Tell whether a signal's shard was computed from these very answers."""
    return store.read_column([path], column) == [*map(signal_basis, generations)]


def read_signal(kind: type[Signal], path: File, generations: Sequence[Generation]) -> list[Signal]:
    # The basis of a user's signal has more than the answers in it.
    if not holds_signal(path, generations, "answers" if kind is OwnResult else "basis"):
        raise UserError(
            f"{path} was computed from answers that have since been sampled anew. Delete that file "
            "and run the same command again."
        )
    return [*store.read_records(kind, [path])]


def read_origins(paths: Iterable[File]) -> list[Origin]:
    return [Origin(**row) for row in store.read_column(paths, "origin")]
