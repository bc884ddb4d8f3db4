"""Fit text to a terminal: its width, its encoding and its control characters."""

import os
import re
import textwrap
from contextlib import suppress
from itertools import pairwise
from typing import TextIO

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")
# Each is one character, which keeps a table's columns, and they stay distinct for its caption.
_STAND_INS = {
    "†": "+",
    "△": "^",
    "▽": "v",
    "±": "~",
    "‡": "#",
    "\N{EN DASH}": "-",
    "\N{MINUS SIGN}": "-",
}


def printable(text: str, encoding: str) -> str:
    """Return text that moves no cursor, and that the encoding can hold."""
    text = _CONTROLS.sub(" ", _COLOURS.sub("", text))
    lacking = {old: new for old, new in _STAND_INS.items() if not old.encode(encoding, "ignore")}
    return text.translate(str.maketrans(lacking)).encode(encoding, "replace").decode(encoding)


def write(stream: TextIO, text: str) -> None:
    """A reader that has gone, such as `head` or a closed terminal, is no reason to stop a study."""
    try:
        print(printable(text, stream.encoding or "utf-8"), file=stream, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def width_of(stream: TextIO) -> int | None:
    """Return a terminal's columns. A pipe or a file has no edge, so its lines stay whole."""
    with suppress(OSError, ValueError):
        return os.get_terminal_size(stream.fileno()).columns or 80
    return None


def wrapped(text: str, width: int | None) -> str:
    """Wrap each line under its indent, or after a leading label. Paths and names stay whole."""
    if width is None:
        return text

    def wrap(line: str) -> str:
        lead = re.match(r"(\S+ {2,}| *)", line)
        indent = " " * min(lead.end() if lead else 0, width // 3)
        return textwrap.fill(
            line,
            min(width, 100),
            subsequent_indent=indent,
            break_long_words=False,
            break_on_hyphens=False,
        )

    return "\n".join(map(wrap, text.splitlines()))


def folded(table: str, width: int | None) -> str:
    """Cut one of `report.table.as_text`'s tables into blocks that fit, each with the first column.

    A cut falls only where the top row names a column, so none loses the name of its group.
    """
    lines = table.splitlines()
    grid = [index for index, line in enumerate(lines) if re.search(r"\S  +\S|^  +\S|^-- ", line)]
    if width is None or not grid:
        return wrapped(table.rstrip("\n"), width)
    title, body, caption = lines[: grid[0]], lines[grid[0] : grid[-1] + 1], lines[grid[-1] + 1 :]
    rows = [line for line in body if not line.startswith("-- ")]
    end = max(map(len, rows))
    starts = [
        found.start()
        for found in re.finditer(r"(?<=  )\S", rows[0])
        if not any(row[found.start() - 2 : found.start()].strip() for row in rows)
    ] or [end]
    cuts = starts[:1]
    for start, stop in pairwise([*starts, end + 2]):
        if start != cuts[-1] and starts[0] + stop - 2 - cuts[-1] > width:
            cuts.append(start)

    def block(start: int, stop: int) -> str:
        def cut(line: str) -> str:
            if line.startswith("-- "):
                return line.rstrip("-").ljust(starts[0] + min(stop - 2, end) - start, "-")
            return (line[: starts[0]].ljust(starts[0]) + line[start:stop]).rstrip()

        return "\n".join(map(cut, body))

    blocks = "\n\n".join(block(*bounds) for bounds in pairwise([*cuts, end + 2]))
    prose = "".join(line if line.endswith("-") else f"{line} " for line in caption)
    parts = [wrapped("\n".join(title), width), blocks, wrapped(prose, width)]
    return "\n".join(filter(None, parts))


def duration(seconds: float) -> str:
    """Word a span of time, no more exactly than matters.

    >>> [duration(seconds) for seconds in (0.2, 100, 170, 5400)]
    ['1 s', '100 s', '3 min', '1.5 hours']
    """
    if seconds < 120:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} hours"
