"""Read a user's question file, as people and spreadsheets really save it. Values stay as typed."""

import contextlib
import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from secondguess.errors import UserError
from secondguess.records import Question
from secondguess.wording import Task

# Column names without case, spaces or punctuation. The first one that a file has is used.
_ID = ("id", "questionid", "qid")
_QUESTION = ("question", "questions", "query", "prompt")
_REFERENCE = ("reference", "goldenanswer", "goldanswer", "rightanswer", "correctanswer", "answer")
_CONTEXT = ("context", "passage", "knowledge", "support")
# A translation's or a summary's input and references may also be called:
_SOURCE = ("source", "dialogue", "document", "article", "text")
_TARGET = ("translation", "summary", "highlight", "target")


@dataclass(frozen=True)
class _Columns:
    question: tuple[str, ...]
    reference: tuple[str, ...]
    context: tuple[str, ...]


Row = tuple[int, list[tuple[str, Any]]]  # the line number, and each column's name and value
_parse_json = partial(json.loads, parse_int=str, parse_float=str)  # 3.50 is not 3.5


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise UserError(
            f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8 (in a "
            "spreadsheet, as 'CSV UTF-8')."
        ) from None
    except OSError as error:
        raise UserError(
            f"Cannot read {path}: {error.strerror}. Check the path in the study; a relative one "
            f"starts at {Path.cwd()}."
        ) from None


def read_questions(
    path: Path, id_prefix: str = "", task: Task = "qa", context: bool = False
) -> list[Question]:
    """A row without an id gets `id_prefix` and its number among the questions, from 0."""
    suffix = path.suffix.lower()
    more = task != "qa"
    columns = _Columns(_QUESTION + _SOURCE * more, _REFERENCE + _TARGET * more, _CONTEXT * context)
    if suffix in {".csv", ".tsv"}:
        rows = _table_rows(path, read_text(path), columns)
    elif suffix in {".jsonl", ".ndjson"}:
        rows = _json_rows(path, read_text(path))
    elif task == "translation" and len(suffix) == len(".de") and suffix != ".en":
        rows = _parallel_rows(path, path.with_suffix(".en"))
    else:
        raise UserError(f"{path} is not a .jsonl, .csv or .tsv file. Save it as one of those.")
    questions: list[Question] = []
    lines: dict[str, int] = {}
    for line, cells in rows:
        question = _question(f"{path}, line {line}", cells, f"{id_prefix}{len(questions)}", columns)
        if lines.setdefault(question.id, line) != line:
            raise UserError(
                f"{path}, line {line}: the id '{question.id}' is also on line "
                f"{lines[question.id]}. Give each question its own id, or remove the id column."
            )
        questions.append(question)
    if not questions:
        raise UserError(f"{path} holds no questions. Add one a row, each with its answer.")
    return questions


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _json_rows(path: Path, text: str) -> Iterator[Row]:
    for line, content in enumerate(text.split("\n"), 1):
        if not content.strip():
            continue
        try:
            row = _parse_json(content)
        except ValueError:
            row = None
        if not isinstance(row, dict):
            raise UserError(
                f"{path}, line {line}: this is not a JSON object. Write one a line, such as "
                '{"question": "...", "answer": "..."}.'
            )
        yield line, [(_plain(name), value) for name, value in row.items()]


def _parallel_rows(source: Path, target: Path) -> Iterator[Row]:
    """A sentence a line, as WMT ships them."""
    sides = [read_text(path).rstrip().split("\n") for path in (source, target)]
    if len(sides[0]) != len(sides[1]):
        raise UserError(
            f"{source} has {len(sides[0])} lines and {target} has {len(sides[1])}. Put each "
            "sentence and its translation on lines of the same number."
        )
    for line, pair in enumerate(zip(*sides, strict=True), 1):
        if "".join(pair).strip():
            yield line, list(zip(("question", "answer"), pair, strict=True))


def _table_rows(path: Path, text: str, columns: _Columns) -> Iterator[Row]:
    lines = io.StringIO(text).readlines()
    start, separator, header = _find_header(path, lines, columns)
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise UserError(
                    f"{path}, line {line}: {len(cells)} cells under {len(header)} column names. "
                    f"Put double quotes around a text that contains {separator!r}."
                )
            if any(cell.strip() for cell in cells) and [*map(_plain, cells)] != header:
                yield line, list(zip(header, cells, strict=False))
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{path}, line {line}: {error}. Close every double quote, and write one inside a "
            'quoted text as "".'
        ) from None


def _find_header(path: Path, lines: list[str], columns: _Columns) -> tuple[int, str, list[str]]:
    """The first line that names a question and a reference column, with the separator it uses."""
    for number, line in enumerate(lines[:50], 1):
        for separator in ",;\t|":
            cells = next(
                csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), []
            )
            header = [_plain(cell) for cell in cells]
            if {*header} & {*columns.question} and {*map(_stem, header)} & {*columns.reference}:
                return number, separator, header
    raise UserError(
        f"{path} has no header row with a `question` and an `answer` (or `references`) column. "
        "Add one, or rename the columns."
    )


def _stem(name: str) -> str:
    """`answers` and `answer2` are columns of the kind `answer`."""
    return re.sub(r"s?\d*$", "", name, count=1)


def _question(
    place: str, cells: list[tuple[str, Any]], default_id: str, columns: _Columns
) -> Question:
    def single(names: tuple[str, ...]) -> str | None:
        for wanted in names:
            values = [value for name, value in cells if name == wanted]
            if len(values) > 1:
                raise UserError(f"{place}: two columns are called `{wanted}`. Rename one.")
            if values:
                return _text(place, values[0])
        return None

    kind = next((k for k in columns.reference if any(_stem(name) == k for name, _ in cells)), None)
    given = [item for name, value in cells if _stem(name) == kind for item in _listed(value)]
    references = [found for item in given if (found := _text(place, item))]
    text = single(columns.question)
    if not text:
        raise UserError(f"{place}: there is no `question`. Add it, or remove the row.")
    if not references:
        raise UserError(f"{place}: there is no `answer` to judge by. Add it, or remove the row.")
    context = single(columns.context)
    if columns.context and context is None:
        raise UserError(
            f"{place}: there is no `context`. Add that column, or take `{{context}}` out of the "
            "prompt's template."
        )
    if columns.question != _QUESTION:  # dialogues and articles have lines
        text = text.replace("\r\n", "\n")
    return Question(single(_ID) or default_id, text, references, context or "")


def _listed(value: Any) -> list[Any]:
    """A list's items. A cell may hold a JSON list of texts."""
    if isinstance(value, str) and re.match(r'\s*\[\s*"', value):
        with contextlib.suppress(ValueError):
            value = _parse_json(value)
    return value if isinstance(value, list) else [value]


def _text(place: str, value: Any) -> str:
    if isinstance(value, list | dict):
        raise UserError(
            f"{place}: expected a text, and found {json.dumps(value)[:60]}. Flatten it."
        )
    text = "" if value is None else json.dumps(value) if isinstance(value, bool) else str(value)
    if re.search("[\ud800-\udfff]", text):
        raise UserError(f"{place}: a \\u escape is half of a character. Complete or remove it.")
    return text.replace("\N{NO-BREAK SPACE}", " ").strip()  # pasted from a page, and unseen
