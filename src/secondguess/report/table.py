"""A table as plain text and marks. LaTeX, HTML and the terminal each render and escape it."""

import textwrap
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

import pandas as pd

from secondguess.outline import Outline
from secondguess.report.results import interval, percent

RANKS = "Best in bold, second underlined."


@dataclass(frozen=True)
class Cell:
    text: str
    rank: Literal["best", "second"] | None = None
    marks: str = ""  # raised
    note: str = ""  # in smaller type


@dataclass(frozen=True)
class Section:
    title: str
    rows: list[list[Cell]]


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    columns: list[str]
    sections: list[Section]
    groups: list[tuple[str, int]] = field(default_factory=list)  # over all columns but the first
    prose: list[float] = field(default_factory=list)  # for wrapped text: each column's share


def ranked_cell(outline: Outline, column: pd.DataFrame, detector: str, marks: str = "") -> Cell:
    """One detector's value among a column's, with a dagger if it is tied with the best."""
    row = column[column["detector"] == detector].iloc[0]
    if pd.isna(row["value"]):
        return Cell(f"{row['n_wrong']} wrong of {row['n']}" if "n" in row else "n/a")
    rivals = column[column["detector"].isin([d.name for d in outline.ranked])].dropna(
        subset="value"
    )
    # By the digits shown, so that cells that read the same look the same.
    shown = sorted({percent(value) for value in rivals["value"]}, key=float, reverse=True)
    text = percent(row["value"])
    place = shown.index(text) if detector in set(rivals["detector"]) else None
    rank: Literal["best", "second"] | None = (
        "best" if place == 0 else "second" if place == 1 else None
    )
    return Cell(text, rank, "†" * bool(row.get("tied_with_best")) + marks, interval(row))


def as_text(table: Table) -> str:
    def shown(cell: Cell) -> str:
        return f"{cell.text}{cell.marks} {cell.note}".strip()

    above = [name if i == 0 else "" for name, span in table.groups for i in range(span)]
    header = [["", *above], table.columns] if above else [table.columns]
    body = [[[shown(cell) for cell in row] for row in section.rows] for section in table.sections]
    widths = [max(map(len, column)) for column in zip(*header, *chain(*body), strict=True)]

    def line(row: list[str]) -> str:
        return "  ".join(
            text.ljust(width) for text, width in zip(row, widths, strict=True)
        ).rstrip()

    lines = [table.title, *map(line, header)]
    for section, rows in zip(table.sections, body, strict=True):
        lines += [f"-- {section.title} ".ljust(len(line(["-" * w for w in widths])), "-")]
        lines += map(line, rows)
    return "\n".join([*lines, *textwrap.wrap(table.caption, 96)]) + "\n"
