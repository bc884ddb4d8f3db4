"""Read a user's questions, from a file as people and spreadsheets really save it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from secondguess.config.datasets import FILE_SUFFIXES
from secondguess.config.specs import Layout
from secondguess.data import formats, image_cells
from secondguess.data.claim_sets import SETS
from secondguess.data.columns import Cells, RowReader
from secondguess.data.formats import Row
from secondguess.errors import UserError
from secondguess.records import Question
from secondguess.storage.images import Images
from secondguess.tasks.registry import TASKS

_PLAIN = Layout()

Found = tuple[str, Question, Cells]  # with its place and its row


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


def questions_in(source: str, rows: Iterable[Row], reader: RowReader) -> Iterator[Found]:
    """Yield each question, as yet without its image. Rows count from 0, skipped ones too."""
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
        yield place, question, cells


def _with_images(
    path: Path, found: Sequence[Found], names: Iterable[str], reader: RowReader, images: Images
) -> list[Question]:
    """A column that the study does not name counts only if a cell of it looks like an image."""
    for column in reader.image_columns(names):
        own = [image_cells.filled(reader.images(cells, column)) for _, _, cells in found]
        cells = (cell for row in own for cell in row)
        is_named = column == reader.layout.columns.image
        if any(is_named or image_cells.is_image(cell) for cell in cells):
            return [
                replace(
                    question, image=images.add(image_cells.original_of(place, row, path.parent))
                )
                if row
                else question
                for (place, question, _), row in zip(found, own, strict=True)
            ]
    if reader.layout.columns.image:
        raise UserError(
            f"{path} has no image in any row. Name their column in the dataset's "
            "`columns: {image: NAME}`, or write `false` there."
        )
    return [question for _, question, _ in found]


def read_questions(
    path: Path, layout: Layout = _PLAIN, images: Images | None = None
) -> list[Question]:
    """Return a file's questions, of which either all have references or none has.

    A question's `image` is where its copy belongs, and `images` can then make that copy.
    """
    reader = RowReader(layout)
    rows = [
        (where, cells)
        for where, cells in _rows(path, reader)
        if any(value is not None and str(value).strip() for _, value in cells)
    ]
    if layout.claim_set:
        return SETS[layout.claim_set].questions(str(path), rows)
    names = dict.fromkeys(name for _, cells in rows for name, _ in cells)
    if rows:
        reader.check_columns(str(path), [*names], rows[0][1])
    found = list(questions_in(str(path), rows, reader))
    if not found:
        raise UserError(f"{path} holds no questions. Add one a row.")
    lacking = [place for place, question, _ in found if not question.references]
    if 0 < len(lacking) < len(found):
        raise UserError(
            f"{lacking[0]}: there is no `answer` to judge by, though other rows have one. Add it, "
            "or remove the row. To ignore all references, set `columns: {references: []}`."
        )
    return _with_images(path, found, names, reader, images or Images())
