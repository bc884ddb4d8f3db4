"""A table is plain text and marks, which LaTeX, HTML and the terminal each render and escape."""

import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

import pandas as pd

from secondguess.config.metadata import StudyMetadata
from secondguess.report.results import Results, interval, percent

RANKS = "Best in bold, second underlined."
Rank = Literal["best", "second"]
_RANKS: dict[int, Rank] = {0: "best", 1: "second"}


@dataclass(frozen=True)
class Cell:
    text: str
    rank: Rank | None = None
    marks: str = ""  # raised
    note: str = ""  # such as an interval, which may go on a line of its own
    spread: str = ""  # over seeds
    indent: str = ""  # in LaTeX, a space as wide as this text comes first

    @property
    def raised(self) -> str:
        """Return the marks that LaTeX must raise. An asterisk stands high at its full size."""
        return self.marks.replace("*", "")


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


def rank_among(value: float, values: Iterable[float]) -> Rank | None:
    """Ranks follow the digits shown, so that cells that read the same look the same."""
    if pd.isna(value):
        return None
    shown = sorted({float(percent(one)) for one in values if pd.notna(one)}, reverse=True)
    return _RANKS.get(shown.index(float(percent(value))))


def spread(sd: float | None) -> str:
    return "" if sd is None or pd.isna(sd) else f"± {percent(sd)}"


def ranked_cell(
    metadata: StudyMetadata, column: pd.DataFrame, detector: str, marks: str = ""
) -> Cell:
    """Return a detector's cell in a column, with a dagger if it is tied with the best."""
    row = column[column["detector"] == detector].iloc[0]
    if pd.isna(row["value"]):
        return Cell(f"{row['n_wrong']} wrong of {row['n']}" if "n" in row else "n/a")
    ranked = [d.name for d in metadata.with_chosen if not d.limit]
    rivals = column["value"][column["detector"].isin(ranked)]
    rank = rank_among(row["value"], rivals) if detector in ranked else None
    marks = f"†{marks}" if row.get("tied_with_best") else marks
    return Cell(percent(row["value"]), rank, marks, interval(row), spread(row.get("sd")))


def gain_cell(row: pd.Series, name: str = "gain") -> Cell:
    """Return a signed difference with its interval, from `Estimate.prefixed_columns`."""
    low, high = (percent(row[f"{name}_{end}"], "+") for end in ("low", "high"))
    note = "" if pd.isna(row[f"{name}_low"]) else f"[{low}, {high}]"
    return Cell(percent(row[name], "+"), note=note)


def sections_by_model(
    results: Results, file: str, cells: Callable[[pd.Series], list[Cell]], only_chosen: bool = False
) -> list[Section]:
    """Return a section for each model, with a row of cells for each of its rows in a file."""
    sections = []
    for model in results.metadata.models:
        wanted = {"detector": results.chosen(model)} if only_chosen else {}
        rows = results.rows(file, model=model, **wanted).iterrows()
        sections.append(Section(results.metadata.short(model), [cells(row) for _, row in rows]))
    return sections


def as_text(table: Table) -> str:
    def shown(cell: Cell) -> str:
        return " ".join(filter(None, [cell.text + cell.marks, cell.spread, cell.note]))

    above = [name if i == 0 else "" for name, span in table.groups for i in range(span)]
    header = [["", *above], table.columns] if above else [table.columns]
    body = [[[shown(cell) for cell in row] for row in section.rows] for section in table.sections]
    widths = [max(map(len, column)) for column in zip(*header, *chain(*body), strict=True)]

    def line(row: list[str]) -> str:
        return "  ".join(map(str.ljust, row, widths)).rstrip()

    lines = [table.title, *map(line, header)]
    for section, rows in zip(table.sections, body, strict=True):
        heading = f"-- {section.title} " if section.title else ""
        lines += [heading.ljust(len(line(["-" * w for w in widths])), "-")]
        lines += map(line, rows)
    return "\n".join([*lines, *textwrap.wrap(table.caption, 96)]) + "\n"
