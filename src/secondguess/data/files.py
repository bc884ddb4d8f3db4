"""Read a user's questions, from a file as people and spreadsheets really save it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from secondguess.config.datasets import FILE_SUFFIXES
from secondguess.config.specs import Layout
from secondguess.data import formats
from secondguess.data.claim_sets import SETS
from secondguess.data.columns import RowReader
from secondguess.data.formats import Row
from secondguess.errors import UserError
from secondguess.records import Question
from secondguess.tasks.registry import TASKS

_PLAIN = Layout()


def _rows(path: Path, reader: RowReader) -> Iterable[Row]:
    target = TASKS[reader.layout.task].parallel_suffix
    match path.suffix.lower():
        case ".csv" | ".tsv":
            return formats.table_rows(path, reader.likeness)
        case ".xlsx":
            return formats.sheet_rows(path, reader.likeness, reader.layout.sheet)
        case ".jsonl" | ".ndjson":
            return formats.json_lines_rows(path)
        case ".json":
            return formats.json_rows(path, reader.likeness)
        case ".parquet":
            return formats.parquet_rows(path)
        case suffix if target and len(suffix) == 3 and suffix != target:
            return formats.parallel_rows(path, path.with_suffix(target))
    raise UserError(f"{path} is none of {', '.join(FILE_SUFFIXES)}. Save it as one of those.")


def questions_in(
    source: str, rows: Iterable[Row], reader: RowReader
) -> Iterator[tuple[str, Question]]:
    """Yield each question with its place. Rows count from 0, and skipped ones count too."""
    places: dict[str, str] = {}
    for number, (where, cells) in enumerate(rows):
        place = f"{source}, {where}"
        if reader.skips(place, cells):
            continue
        question = reader.question(place, cells, number)
        if places.setdefault(question.id, where) != where:
            raise UserError(
                f"{place}: the id '{question.id}' is also on {places[question.id]}. Give each "
                "question its own id, or remove the id column."
            )
        yield place, question


def read_questions(path: Path, layout: Layout = _PLAIN) -> list[Question]:
    """Return a file's questions, of which either all have references or none has."""
    reader = RowReader(layout)
    rows = [
        (where, cells)
        for where, cells in _rows(path, reader)
        if any(value is not None and str(value).strip() for _, value in cells)
    ]
    if layout.claim_set:
        return SETS[layout.claim_set].questions(str(path), rows)
    if rows:
        names = dict.fromkeys(name for _, cells in rows for name, _ in cells)
        reader.check_columns(str(path), [*names], rows[0][1])
    found = list(questions_in(str(path), rows, reader))
    if not found:
        raise UserError(f"{path} holds no questions. Add one a row.")
    lacking = [place for place, question in found if not question.references]
    if 0 < len(lacking) < len(found):
        raise UserError(
            f"{lacking[0]}: there is no `answer` to judge by, though other rows have one. Add it, "
            "or remove the row. To ignore all references, set `columns: {references: []}`."
        )
    return [question for _, question in found]
