"""This module fits a table to ACL's page, in type of at least 8 points.

It tries ever tighter styles, and splits a table that none of them fits. It never scales one.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, zip_longest

from secondguess.report.markup import Latex, joined
from secondguess.report.table import Cell, Table
from secondguess.report.widths import Face, Family, width

# acl.sty has A4 paper with margins of 2.5 cm, and 0.6 cm between its columns.
POINTS_PER_CM = 72.27 / 2.54
MEASURES = {"column": 7.7 * POINTS_PER_CM, "page": 16 * POINTS_PER_CM}
_HEIGHT = 24.7 * POINTS_PER_CM
_SLACK = 1.0  # points, for what the metrics leave out, such as the space after an italic letter
_SCRIPT = 6  # points: the size of a raised mark
_RULE, _CAPTION_LINE = 6.0, 13.6  # points: a rule with its spaces, and a line of 11-point type
_LEAST_ROOM = 120.0  # points of rows, however long the caption is
_WIDEST_TEXT = 0.42  # the share of the measure beyond which a cell is wrapped
_WHOLE_PART = re.compile(r"[+-]?\d+(?=\.\d+$)")

Line = list[Cell]


@dataclass(frozen=True)
class Style:
    size: int  # of the type, in points
    padding: float  # on either side of a column
    wraps: bool = False  # whether headings and long cells take several lines
    stacks: bool = False  # whether a cell's note stands below it
    families: tuple[Family, ...] = ("times", "modern")  # that it must fit in

    @property
    def leading(self) -> float:
        return round(1.2 * self.size, 1)

    @property
    def parting(self) -> float:
        """Return the space between rows, which shows what a note below a number belongs to."""
        return 2.5 if self.stacks else 0

    def width(self, text: str, face: Face = "roman") -> float:
        return max(width(text, self.size, family, face) for family in self.families)

    def cell_width(self, cell: Cell) -> float:
        rest = "".join([cell.indent, *(f" {text}" for text in (cell.spread, cell.note) if text)])
        marks = width(cell.raised, _SCRIPT, "modern") + 0.5 if cell.raised else 0
        marks += self.width("*") if "*" in cell.marks else 0
        face: Face = "bold" if cell.rank == "best" else "roman"
        return self.width(cell.text, face) + self.width(rest) + marks

    def wrapped(self, text: str, room: float, limit: float, face: Face = "roman") -> list[str]:
        """Break a text at `room` points where it has a break, and at `limit` anywhere."""
        if isinstance(text, Latex) or self.width(text, face) <= room:
            return [text]
        lines = [""]
        for word in re.split(r"(?<=\s)|(?<=[^\W\d][-_/])(?=\w)", text):
            for piece in [word] if self.width(word, face) <= limit else word:
                if lines[-1] and self.width((lines[-1] + piece).rstrip(), face) > (
                    room if piece == word else limit
                ):
                    lines.append("")
                lines[-1] += piece
        return [line.strip() for line in lines]


_ONE_LINE = [Style(9, 5), Style(9, 3.5), Style(8, 4), Style(8, 2.5)]
_WRAPPED = [Style(8, 2.5, wraps=True)]
_STACKED = [
    Style(8, 7, stacks=True),
    Style(8, 4, stacks=True),
    Style(8, 2.5, wraps=True, stacks=True),
]
_IN_TIMES = replace(_STACKED[-1], families=("times",))


@dataclass(frozen=True)
class Block:
    """This is a section as it is set: the lines of its title, and those of each row."""

    title: list[str]
    rows: list[list[Line]]


@dataclass(frozen=True)
class Float:
    """This is a table, or a part of one, as it is set."""

    table: Table
    style: Style
    place: str  # a key of MEASURES
    groups: list[list[tuple[str, int]]]  # by line
    header: list[Sequence[str]]  # by line
    blocks: list[Block]
    width: float
    continues: bool = False

    @property
    def fits(self) -> bool:
        return self.width + _SLACK <= MEASURES[self.place]

    @property
    def caption(self) -> str:
        title = self.table.title
        if self.continues:
            return f"{title} (continued)." if title else "Continued."
        return joined([f"{title}." if title else "", self.table.caption])


def _aligned(table: Table) -> Table:
    """Indent each number, so that its decimal point lies below the others of its column."""

    def whole(cell: Cell) -> str:
        return found[0] if (found := _WHOLE_PART.match(cell.text)) else ""

    rows = [row for section in table.sections for row in section.rows]
    widest = [max(map(whole, column), key=len) for column in zip(*rows, strict=True)]

    def indented(row: Line) -> Line:
        return [
            replace(cell, indent=most[: -len(whole(cell))])
            for cell, most in zip(row, widest, strict=True)
        ]

    sections = [replace(section, rows=[*map(indented, section.rows)]) for section in table.sections]
    return replace(table, sections=sections)


def _lines(cell: Cell, style: Style, limit: float) -> list[Cell]:
    *first, last = style.wrapped(cell.text, limit, limit) if style.wraps else [cell.text]
    lines = [*(Cell(text, cell.rank) for text in first), replace(cell, text=last)]
    if style.stacks and cell.note:
        return [*lines[:-1], replace(lines[-1], note=""), Cell(cell.note)]
    return lines


def _from_below(columns: Sequence[list[str]]) -> list[Sequence[str]]:
    """Turn each heading's lines into rows, so that all end in the last one."""
    rows = [*zip_longest(*(lines[::-1] for lines in columns), fillvalue="")]
    return [*reversed(rows)]


def _set(table: Table, style: Style, place: str) -> Float:
    limit, gap = _WIDEST_TEXT * MEASURES[place], 2 * style.padding
    if not any(cell.note for section in table.sections for row in section.rows for cell in row):
        style = replace(style, stacks=False)

    def heading(text: str, room: float) -> list[str]:
        if not style.wraps:
            return [text]
        narrowest = max(map(style.width, style.wrapped(text, 0, limit)))
        return style.wrapped(text, max(min(room, limit), narrowest), limit)

    def lines(row: Line) -> list[Line]:
        columns = (_lines(cell, style, limit) for cell in row)
        return [[*line] for line in zip_longest(*columns, fillvalue=Cell(""))]

    bodies = [[*map(lines, section.rows)] for section in table.sections]
    body = [line for rows in bodies for row in rows for line in row]
    widths = [
        max((style.cell_width(line[index]) for line in body), default=0)
        for index in range(len(table.columns))
    ]
    header = [heading(text, room) for text, room in zip(table.columns, widths, strict=True)]
    widths = [max(room, *map(style.width, own)) for own, room in zip(header, widths, strict=True)]
    groups, spans = [], [span for _, span in table.groups]
    for (title, span), last in zip(table.groups, accumulate(spans), strict=True):
        room = sum(widths[last + 1 - span : last + 1]) + gap * (span - 1)
        groups.append([title] if style.width(title) <= room else heading(title, room))
        widths[last] += max(0, max(map(style.width, groups[-1])) - room)  # as TeX does
    total = sum(widths) + gap * (len(widths) - 1)
    room = max(total, 2 * limit)
    titles = [
        style.wrapped(section.title, room, room, "italic") if section.title else []
        for section in table.sections
    ]
    return Float(
        table,
        style,
        place,
        [[*zip(line, spans, strict=True)] for line in _from_below(groups)],
        _from_below(header),
        [*map(Block, titles, bodies)],
        max([total, *(style.width(line, "italic") for title in titles for line in title)]),
    )


def _halves(table: Table) -> Iterator[Table]:
    """Cut between the two groups nearest the middle. Both halves keep the first column."""
    count = len(table.columns) - 1
    edges = [*accumulate(span for _, span in table.groups)][:-1] or [count // 2]
    cut = min(edges, key=lambda edge: abs(edge - count / 2))
    owners = [(n, title) for n, (title, span) in enumerate(table.groups) for _ in range(span)]
    for part in (slice(0, cut), slice(cut, count)):
        yield replace(
            table,
            columns=[table.columns[0], *table.columns[1:][part]],
            sections=[
                replace(section, rows=[[row[0], *row[1:][part]] for row in section.rows])
                for section in table.sections
            ],
            groups=[(title, len([*same])) for (_, title), same in groupby(owners[part])],
        )


def _across(table: Table, place: str | None, last_resort: Sequence[Style] = ()) -> list[Float]:
    """Return the table in the first style that fits, or else in parts that do."""
    if table.prose:  # LaTeX wraps it to the page itself.
        return [replace(_set(table, Style(8, 4), "page"), width=0)]
    tries = [] if place else [(style, "column") for style in _ONE_LINE]
    tries += [
        (style, place or "page") for style in (*_ONE_LINE, *_WRAPPED, *_STACKED, *last_resort)
    ]
    for style, where in tries:
        if (whole := _set(table, style, where)).fits:
            return [whole]
    if len(table.columns) <= 2:
        return [whole]
    return [part for half in _halves(table) for part in _across(half, whole.place)]


def _down(whole: Float) -> list[Float]:
    """Split a long table into several, since a float cannot break across pages."""
    leading = whole.style.leading

    def height(row: list[Line]) -> float:
        """A raised mark makes its line a little taller."""
        raised = sum(any(cell.raised for cell in line) for line in row)
        return len(row) * leading + 1.5 * raised + whole.style.parting

    def room(part: Float) -> float:
        lines = math.ceil(width(part.caption, 11, "modern") / MEASURES[part.place] / 0.92) + 2
        head = (len(part.groups) + len(part.header)) * leading + 3 * _RULE
        return max(_HEIGHT - lines * _CAPTION_LINE - head, _LEAST_ROOM)

    parts = [replace(whole, blocks=[])]
    left = room(whole)
    for block in whole.blocks:
        opening = len(block.title) * leading + _RULE
        needed = opening + sum(map(height, block.rows))
        following = replace(whole, blocks=[], continues=True)
        if parts[-1].blocks and left < needed <= room(following):
            left = 0  # A section that fits one page is kept whole.
        for index, row in enumerate(block.rows):
            if left < height(row) + (0 if index else opening):
                parts.append(replace(following, blocks=[]))
                left = room(following)
            if not index or not parts[-1].blocks:
                parts[-1].blocks.append(Block(block.title, []))
                left -= opening
            parts[-1].blocks[-1].rows.append(row)
            left -= height(row)
    return parts


def _pages(across: Sequence[Float]) -> list[Float]:
    wholes = (replace(whole, continues=bool(index)) for index, whole in enumerate(across))
    return [part for whole in wholes for part in _down(whole)]


def floats(table: Table) -> list[Float]:
    """Set a built-in table. It takes as many floats as it needs."""
    return _pages(_across(_aligned(table), None))


def declared_floats(table: Table, place: str | None) -> tuple[list[Float], list[str]]:
    """Set a study's own table, and say how it falls short of one float at that place."""
    table = _aligned(table)
    across = _across(table, place, [_IN_TIMES])
    first, parts = across[0], _pages(across)
    remedies = ["set `width: page`"] if first.place == "column" else []
    if any(cell.note or cell.spread for s in table.sections for row in s.rows for cell in row):
        remedies.append("set `uncertainty: none`")
    remedy = (
        f"To mend it, {' or '.join([*remedies, 'shorten its `titles`'])}, or list fewer `columns`."
    )
    faults = []
    if len(across) > 1 or not first.fits:
        needed = _set(table, _IN_TIMES, first.place).width + _SLACK
        fate = f"is split in {len(across)}" if all(p.fits for p in across) else "juts out"
        faults.append(
            f"does not fit ACL's {first.place} at 8 pt, so it {fate}: it needs "
            f"{math.ceil(10 * needed / POINTS_PER_CM) / 10} cm of the "
            f"{MEASURES[first.place] / POINTS_PER_CM:.1f} cm. {remedy}"
        )
    elif first.style.families == _IN_TIMES.families:
        faults.append(
            f"fits ACL's {first.place} at 8 pt in Times, which ACL uses, but may jut out in "
            f"LaTeX's default font. {remedy}"
        )
    if len(parts) > len(across):
        faults.append("is longer than ACL's page, so it continues on another. List fewer `rows`.")
    return parts, faults
