"""Read and write artifacts: atomically, in open formats, with a format version.

A record is one Parquet row. Its fields are columns, and an array is a struct of NumPy's dtype
string, its shape and its C-ordered bytes.
"""

import json
import os
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from types import UnionType
from typing import TYPE_CHECKING, Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from secondguess.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1
_VERSION_KEY = b"secondguess.format"
# This finds a formula behind apostrophes too, so that quoting can be undone. -5 is no formula.
_FORMULA = re.compile(r"'*(?!-(?:\d+\.?\d*(?:e[-+]?\d+)?)\Z)\s*[-=+@\t\r]")

File = str | Path
Record = TypeVar("Record")


@contextmanager
def replacing(path: File) -> Iterator[Path]:
    """Yield a temporary path that becomes `path` only once it is whole and on disk."""
    path = Path(path)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    except OSError as error:
        raise UserError(
            f"Could not write {path}: {error.strerror or error}. Free some disk space or quota, or "
            "mend the folder's permissions, and run the same command again. Finished work is kept."
        ) from None
    finally:
        if partial.exists():
            partial.unlink()


class DamagedFileError(UserError):
    def __init__(self, path: File) -> None:
        super().__init__(
            f"{path} is damaged or incomplete. Delete that file and run the same command again: "
            "only it, and what follows from it, is computed anew."
        )


@contextmanager
def _reading(path: File) -> Iterator[None]:
    """Explain a failed read: either the file is damaged, or the system cannot read it."""
    try:
        yield
    except (pa.ArrowException, OSError, ValueError) as error:
        # Arrow reports a wrong checksum as an OSError too, but without an error number.
        if not isinstance(error, OSError) or not error.errno:
            raise DamagedFileError(path) from None
        raise UserError(
            f"Could not read {path}: {os.strerror(error.errno)}. Check the file's permissions and "
            "that its disk is reachable, and run the same command again. Finished work is kept."
        ) from None


def _check_version(path: File, version: int) -> None:
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path} has format {version}, and this secondguess reads up to {FORMAT_VERSION}. "
            "Upgrade secondguess."
        )


def write_text(path: File, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


def write_seconds(path: File, seconds: float) -> None:
    """Note a duration in the form of Snakemake's benchmarks, which provenance adds up."""
    write_text(path, f"s\n{seconds:.4f}\n")


def write_json(path: File, content: dict[str, Any]) -> None:
    versioned = {"format": FORMAT_VERSION, **content}
    write_text(path, json.dumps(versioned, indent=1, ensure_ascii=False) + "\n")


def read_json(path: File) -> dict[str, Any]:
    with _reading(path):
        content: dict[str, Any] = json.loads(Path(path).read_bytes())
    _check_version(path, content.pop("format"))
    return content


def write_table(path: File, table: pa.Table) -> None:
    versioned = table.replace_schema_metadata({_VERSION_KEY: str(FORMAT_VERSION)})
    with replacing(path) as partial:
        pq.write_table(versioned, partial, compression="zstd", write_page_checksum=True)


def read_table(path: File, columns: list[str] | None = None) -> pa.Table:
    with _reading(path), pq.ParquetFile(path, page_checksum_verification=True) as file:
        _check_version(path, int((file.schema_arrow.metadata or {}).get(_VERSION_KEY, 1)))
        return file.read(columns)


def read_column(paths: Iterable[File], name: str) -> list[Any]:
    """Return one field of records. A shard that lies past a dataset's end has no columns."""
    tables = (read_table(path, [name]) for path in paths)
    return [value for table in tables if len(table) for value in table[name].to_pylist()]


def _quoted(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unquoted(cell: Any) -> Any:
    return cell.removeprefix("'") if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _with_texts(frame: "pd.DataFrame", change: Callable[[Any], Any]) -> "pd.DataFrame":
    changed = frame.copy()
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        changed[name] = frame[name].map(change)
    return changed.rename(columns=change)


def as_csv(frame: "pd.DataFrame", line_end: str = "\n") -> str:
    """Return CSV, with an apostrophe before any text that a spreadsheet would run as a formula."""
    safe = _with_texts(frame, _quoted)
    return safe.to_csv(index=False, float_format="%.10g", lineterminator=line_end)


def write_frame(path: File, frame: "pd.DataFrame") -> None:
    if str(path).endswith(".csv"):
        write_text(path, as_csv(frame))
    else:
        write_table(path, pa.Table.from_pandas(frame, preserve_index=False))


def read_frame(path: File) -> "pd.DataFrame":
    import pandas as pd  # scoring jobs are many and short, and do without it

    if not str(path).endswith(".csv"):
        frame: pd.DataFrame = read_table(path).to_pandas()
        return frame
    with _reading(path):
        if not Path(path).read_bytes().endswith(b"\n"):
            raise DamagedFileError(path)
    # A dataset may be called `007` or `NA`.
    names = dict.fromkeys(
        [
            *("model", "dataset", "detector", "baseline", "label", "other", "leader"),
            *("other_leader", "train", "best", "rival", "grid"),
        ],
        str,
    )
    if Path(path).name == "grid_choices.csv":  # Its `best` is true or false, and names nothing.
        del names["best"]
    frame = pd.read_csv(path, dtype=names, keep_default_na=False, na_values=[""])
    return _with_texts(frame, _unquoted)


def encode(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.str, "shape": list(value.shape), "data": value.tobytes()}
    if isinstance(value, list):
        return [*map(encode, value)]
    kind: type = type(value)
    if names := _field_names(kind):
        return {name: encode(getattr(value, name)) for name in names}
    return value


_field_types = cache(get_type_hints)


@cache
def _field_names(kind: type) -> list[str]:
    return [field.name for field in fields(kind)] if is_dataclass(kind) else []


def _decode(kind: Any, column: pa.Array) -> list[Any]:
    """Invert `encode` for a whole column, which is several times faster than row by row."""
    if column.null_count == len(column):
        return [None] * len(column)
    if column.null_count:
        values = iter(_decode(kind, column.drop_null()))
        return [next(values) if is_valid else None for is_valid in column.is_valid().to_pylist()]
    if pa.types.is_list(column.type):
        item = get_args(kind)[0] if get_origin(kind) is list else None
        items, offsets = _decode(item, column.values), column.offsets.to_pylist()
        return [items[start:end] for start, end in pairwise(offsets)]
    if not pa.types.is_struct(column.type):
        return [*column.to_pylist()]
    if isinstance(kind, UnionType):  # an optional record or array
        kind = get_args(kind)[0]
    if isinstance(kind, type) and is_dataclass(kind):
        return _decode_records(kind, column)
    parts = (_decode(None, column.field(name)) for name in ("shape", "dtype", "data"))
    return [np.ndarray(shape, dtype, data) for shape, dtype, data in zip(*parts, strict=True)]


def _decode_records(kind: type, column: pa.StructArray) -> list[Any]:
    """Return the records. A row that was stored before a field existed gets the field's default."""
    types, stored = _field_types(kind), column.type.names
    parts = []
    for field in fields(kind):
        values = [None] * len(column)
        if field.name in stored or field.default is field.default_factory is MISSING:
            values = _decode(types[field.name], column.field(field.name))
        if field.default_factory is not MISSING:
            values = [field.default_factory() if value is None else value for value in values]
        elif field.default is not MISSING:
            values = [field.default if value is None else value for value in values]
        parts.append(values)
    return [*map(kind, *parts)]


def write_rows(path: File, rows: Sequence[dict[str, Any]]) -> None:
    """Write a column for every field that any row has, since older rows may lack newer fields."""
    write_table(path, pa.Table.from_struct_array(pa.array(rows)) if rows else pa.table({}))


def write_records(path: File, records: Sequence[object]) -> None:
    write_rows(path, [*map(encode, records)])


def read_records(kind: type[Record], paths: Iterable[File]) -> Iterator[Record]:
    """Yield the files' records in order, with one file in memory at a time."""
    for path in paths:
        for batch in read_table(path).to_batches():
            yield from _decode(kind, batch.to_struct_array())
