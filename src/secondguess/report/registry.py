"""The registries of tables and figures, from which the paper and the page take their contents.

To add one, decorate its builder in any module of `report` or `papers`. It takes the builder's
name. Planning imports all those modules, so they import matplotlib and scipy only in functions.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import inf
from typing import TYPE_CHECKING, TypeVar

from secondguess.config.metadata import StudyMetadata
from secondguess.registry import Registry
from secondguess.report.results import BENCHMARKS, Results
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
    paper: Condition | None
    first_seed: bool


@dataclass(frozen=True)
class FigureEntry:
    build: Callable[[Results], "Figure"]
    when: Condition
    position: Position
    caption: Callable[[Results], str]
    paper: Condition | None


TABLES: Registry[TableEntry] = Registry("table", "secondguess.report", "secondguess.papers")
FIGURES: Registry[FigureEntry] = Registry("figure", "secondguess.report", "secondguess.papers")


def has_labels(metadata: StudyMetadata) -> bool:
    return bool(metadata.places)


def uses_benchmarks(metadata: StudyMetadata) -> bool:
    names = [*metadata.datasets, *(pair.dataset for pair in metadata.claim_pairs)]
    return any(metadata.datasets.values()) or any(name in BENCHMARKS for name in names)


def asks_about_aic(metadata: StudyMetadata) -> bool:
    """Tell whether a study runs the AIC paper's sweeps, or AIC on that paper's benchmarks."""
    has_aic = any(d.base or d.method == "aic" for d in metadata.detectors)
    return bool(
        metadata.axes or metadata.thresholds or (has_aic and any(metadata.datasets.values()))
    )


def mirrors_aic_paper(metadata: StudyMetadata) -> bool:
    """Tell whether a study repeats the AIC paper's, so that its captions cite that paper.

    It must run AIC on that paper's benchmarks, count every question as the paper does, and test
    no method of its own.
    """
    has_aic = any(d.base or d.method == "aic" for d in metadata.detectors)
    is_own = metadata.baselines or metadata.grids or any(d.own for d in metadata.detectors)
    is_comparable = any(metadata.datasets.values()) and metadata.unanswered == "wrong"
    return has_aic and is_comparable and not is_own


def _seed_note(results: Results) -> str:
    return " From the first seed only." if len(results.metadata.seeds) > 1 else ""


def table(
    *,
    when: Condition = has_labels,
    position: Position = inf,
    folded: str = "",
    paper: Condition | None = None,
    first_seed: bool = True,
) -> Callable[[TableBuilder], TableBuilder]:
    """Register a builder of tables. If `folded` is given, the page hides them under that line.

    A table that answers one paper's question has `paper`, which tells whether a study asks that
    question. Its file is written either way, but the page shows it only then. With several
    seeds, the caption says that the figures are the first one's, unless `first_seed` is false.
    """

    def register(build: TableBuilder) -> TableBuilder:
        TABLES.add(build.__name__, TableEntry(build, when, position, folded, paper, first_seed))
        return build

    return register


def figure(
    caption: str | Callable[[Results], str],
    *,
    when: Condition = has_labels,
    position: float = inf,
    paper: Condition | None = None,
    first_seed: bool = True,
) -> Callable[[FigureBuilder], FigureBuilder]:
    """Register a builder of a figure. `paper` and `first_seed` are as for a table."""

    def describe(results: Results) -> str:
        own = caption(results) if callable(caption) else caption
        return own + _seed_note(results) if first_seed else own

    def register(build: FigureBuilder) -> FigureBuilder:
        FIGURES.add(build.__name__, FigureEntry(build, when, position, describe, paper))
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


def built_tables(results: Results, name: str) -> list[Table]:
    note = _seed_note(results) if TABLES[name].first_seed else ""
    return [replace(one, caption=one.caption + note) for one in TABLES[name].build(results)]


def figure_names(metadata: StudyMetadata) -> list[str]:
    """Return the names of the study's figures, in the paper's order."""
    return _names(FIGURES, metadata)
