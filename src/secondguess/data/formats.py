"""Read the rows of a file, in each supported format."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, time
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from secondguess.data.columns import Cells, plain
from secondguess.errors import UserError, first_line, unknown

LARGEST_FILE = 500_000_000  # bytes
_HEADER_WITHIN = 50  # rows
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"  # with a single column, a comma needs no quotes

Row = tuple[str, Cells]  # where it is, such as "line 3"
Likeness = Callable[[Sequence[str]], int]  # how much a row's cells look like a header
_parse_json = json.JSONDecoder(parse_int=str, parse_float=str).decode  # 3.50 is not 3.5
_split = partial(csv.reader, skipinitialspace=True)


def _read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise UserError(
                f"{path} is larger than the limit of {LARGEST_FILE // 10**6} MB. Save the rows and "
                "columns that the study needs in a file of their own."
            )
        return path.read_bytes()
    except OSError as error:
        raise UserError(
            f"Cannot read {path}: {error.strerror}. Check the path; a relative one starts at "
            f"{Path.cwd()}."
        ) from None


def read_text(path: Path) -> str:
    try:
        return io.StringIO(_read_bytes(path).decode("utf-8-sig"), newline=None).read()
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise UserError(
            f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8 (in a "
            "spreadsheet, as 'CSV UTF-8')."
        ) from None


def numbered_rows(unit: str, records: Iterable[dict[str, Any]], start: int = 1) -> Iterator[Row]:
    return ((f"{unit} {n}", [*record.items()]) for n, record in enumerate(records, start))


def json_lines_rows(path: Path) -> Iterator[Row]:
    for line, content in enumerate(read_text(path).split("\n"), 1):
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
        yield f"line {line}", [*row.items()]


def json_rows(path: Path, likeness: Likeness) -> Iterable[Row]:
    """Read a list of objects, perhaps under a key, or the columns of `datasets` or pandas."""
    try:
        content = _parse_json(read_text(path))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return json_lines_rows(path)
        raise UserError(
            f"{path}, line {error.lineno}: this is not JSON ({error.msg}). Correct it there."
        ) from None
    if isinstance(content, dict):
        content = _unwrapped(content) or (_by_row(content) if likeness([*content]) else None)
    if not isinstance(content, list):
        raise UserError(f'{path} holds no single list of rows. Write [{{"question": "..."}}, ...].')
    return numbered_rows("item", (r if isinstance(r, dict) else {"question": r} for r in content))


def _unwrapped(content: dict[str, Any]) -> list[Any] | None:
    lists = [v for v in content.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    return lists[0] if len(lists) == 1 else None


def _by_row(columns: dict[str, Any]) -> list[Any] | None:
    if any(isinstance(value, str) for value in columns.values()):
        return [columns]
    values = [[*v.values()] if isinstance(v, dict) else v for v in columns.values()]
    if not all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        return None
    return [dict(zip(columns, row, strict=True)) for row in zip(*values, strict=True)]


def parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        rows = pq.ParquetFile(pa.BufferReader(_read_bytes(path))).read().to_pylist()
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} is not Parquet: {first_line(error)} Save it again.") from None
    return numbered_rows("row", rows)


def parallel_rows(source: Path, target: Path) -> Iterator[Row]:
    """Read two files with a sentence a line, as WMT ships them."""
    sides = [read_text(path).rstrip().split("\n") for path in (source, target)]
    if len(sides[0]) != len(sides[1]):
        raise UserError(
            f"{source} has {len(sides[0])} lines and {target} has {len(sides[1])}. Put each "
            "sentence and its translation on lines of the same number."
        )
    pairs = zip(*sides, strict=True)
    return numbered_rows("line", ({"question": text, "answer": answer} for text, answer in pairs))


def _merit(likeness: Likeness, cells: Sequence[str]) -> tuple[int, int]:
    """Rank a possible header. A title may say `Questions` too, but it names fewer columns."""
    return likeness(cells), sum(bool(cell.strip()) for cell in cells)


def _no_header(path: Path, first: str) -> UserError:
    return UserError(
        f"{path} has no header row with a `question` column. It starts with: {first.strip()[:120]}"
        "\nAdd that row, or name the column in the dataset's `columns: {question: NAME}`."
    )


def _under(header: Sequence[str], rows: Iterable[tuple[str, Sequence[str]]]) -> Iterator[Row]:
    """Pair each row's cells with the header's names, and skip rows that repeat the header."""
    keys = [plain(name).rstrip("s") for name in header if name]
    for where, cells in rows:
        filled = [*filter(None, cells)]
        same = (plain(cell).rstrip("s") == key for cell, key in zip(filled, keys, strict=True))
        if len(filled) != len(keys) or not all(same):
            yield where, [*zip(header, chain(cells, repeat("")), strict=False)]


def table_rows(path: Path, likeness: Likeness) -> Iterator[Row]:
    lines = io.StringIO(read_text(path)).readlines()
    csv.field_size_limit(LARGEST_FILE)
    candidates = [
        (number, separator, next(_split([line[:10_000]], delimiter=separator), []))
        for number, line in enumerate(lines[:_HEADER_WITHIN], 1)
        for separator in _SEPARATORS
    ]
    start, separator, header = max(
        candidates, key=lambda found: _merit(likeness, found[2]), default=(0, "", [])
    )
    if not likeness(header):
        raise _no_header(path, next(filter(str.strip, lines), "nothing"))
    if len(header) == 1:
        separator = _NO_SEPARATOR
    return _under(header, _split_lines(path, lines, start, separator, len(header)))


def _split_lines(
    path: Path, lines: list[str], start: int, separator: str, width: int
) -> Iterator[tuple[str, list[str]]]:
    reader = _split(lines[start:], delimiter=separator, strict=True)
    line = start + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells[width:])):
                raise UserError(
                    f"{path}, line {line}: {len(cells)} cells under {width} column names. "
                    f"Put double quotes around a text that contains {separator!r}."
                )
            yield f"line {line}", cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f"{path}, line {line}: {error}. Close every double quote, and write one inside a "
            'quoted text as "".'
        ) from None


def _as_shown(cell: Any) -> str:
    """Return a cell as shown. `3.50` and `007` are stored as numbers with a format."""
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    found = re.fullmatch(r"(#,##)?(0+)(?:\.(0+))?(%?)", cell.number_format.partition(";")[0])
    if not found:
        return f"{value:.15g}"
    grouped, whole, decimals, percent = found.groups("")
    width = len(whole) + len(decimals) + bool(decimals)
    layout = f"0{width}{',' if grouped else ''}.{len(decimals)}f"
    return format(value * (100 if percent else 1), layout) + percent


def sheet_rows(path: Path, likeness: Likeness, wanted: str | None) -> Iterator[Row]:
    import openpyxl

    content, grids = io.BytesIO(_read_bytes(path)), {}
    try:
        for sheet in openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # some programs record a wrong size
            grids[sheet.title] = [[*map(_as_shown, row)] for row in sheet.iter_rows()]
    except Exception as error:  # of the archive, the XML or the workbook
        raise UserError(
            f"{path} cannot be read as a workbook: {first_line(error)}. Save it as .xlsx again, "
            "without a password."
        ) from None
    if wanted:
        if wanted.casefold() not in map(str.casefold, grids):
            raise UserError(f"{path}: {unknown('sheet', wanted, grids)}")
        grids = {name: grid for name, grid in grids.items() if name.casefold() == wanted.casefold()}
    headers = {
        name: max(grid[:_HEADER_WITHIN], key=partial(_merit, likeness), default=[])
        for name, grid in grids.items()
    }
    names = [name for name, header in headers.items() if likeness(header)]
    if not names:
        filled = (row for grid in grids.values() for row in grid if any(row))
        raise _no_header(path, ", ".join(next(filled, ["nothing"])))
    if len(names) > 1:
        raise UserError(
            f"{path} has questions on several sheets: {', '.join(names)}. Choose one with `sheet`."
        )
    grid, header = grids[names[0]], headers[names[0]]
    rows = [(f"row {number}", cells) for number, cells in enumerate(grid, 1)]
    return _under(header, rows[grid.index(header) + 1 :])
