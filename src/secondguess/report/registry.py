"""The registries of tables and figures, from which the paper and the page take their contents.

To add one, decorate its builder in any module of `report` or `papers`. It takes the builder's
name. Planning imports all those modules, so they import matplotlib and scipy only in functions.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import inf
from typing import TYPE_CHECKING, TypeVar

from secondguess.config.metadata import StudyMetadata
from secondguess.registry import Registry
from secondguess.report.results import Results
from secondguess.report.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Condition = Callable[[StudyMetadata], object]  # whose result is read as true or false
Position = float | Callable[[StudyMetadata], float]
TableBuilder = TypeVar("TableBuilder", bound=Callable[[Results], list[Table]])
FigureBuilder = TypeVar("FigureBuilder", bound=Callable[[Results], "Figure"])


@dataclass(frozen=True)
class TableEntry:
    build: Callable[[Results], list[Table]]
    when: Condition
    position: Position
    folded: str


@dataclass(frozen=True)
class FigureEntry:
    build: Callable[[Results], "Figure"]
    when: Condition
    position: Position
    caption: Callable[[Results], str]


TABLES: Registry[TableEntry] = Registry("table", "secondguess.report", "secondguess.papers")
FIGURES: Registry[FigureEntry] = Registry("figure", "secondguess.report", "secondguess.papers")


def has_labels(metadata: StudyMetadata) -> bool:
    return bool(metadata.places)


def table(
    *, when: Condition = has_labels, position: Position = inf, folded: str = ""
) -> Callable[[TableBuilder], TableBuilder]:
    """Register a builder of tables. If `folded` is given, the page hides them under that line."""

    def register(build: TableBuilder) -> TableBuilder:
        TABLES.add(build.__name__, TableEntry(build, when, position, folded))
        return build

    return register


def figure(
    caption: str | Callable[[Results], str], *, when: Condition = has_labels, position: float = inf
) -> Callable[[FigureBuilder], FigureBuilder]:
    """Register a builder of a figure."""

    def register(build: FigureBuilder) -> FigureBuilder:
        describe = caption if callable(caption) else lambda _: caption
        FIGURES.add(build.__name__, FigureEntry(build, when, position, describe))
        return build

    return register


def _names(entries: Mapping[str, TableEntry | FigureEntry], metadata: StudyMetadata) -> list[str]:
    positions = [
        (entry.position(metadata) if callable(entry.position) else entry.position, name)
        for name, entry in entries.items()
        if entry.when(metadata)
    ]
    return [name for _, name in sorted(positions)]


def table_names(metadata: StudyMetadata) -> list[str]:
    """Return the names of the study's tables, in the paper's order."""
    return _names(TABLES, metadata)


def figure_names(metadata: StudyMetadata) -> list[str]:
    """Return the names of the study's figures, in the paper's order."""
    return _names(FIGURES, metadata)
