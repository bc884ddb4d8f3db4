"""This module lays out the figures of a selection of rows and columns."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, product
from statistics import fmean

from secondguess.report.estimates import (
    BEATS,
    COSTS,
    Entry,
    Key,
    costs_of,
    direction,
    entries,
    has_spread,
)
from secondguess.report.markup import joined
from secondguess.report.results import Results, number, percent
from secondguess.report.selection import (
    FIRST,
    MEAN,
    Selection,
    Side,
    detectors_of,
    pairs_of,
    titles_of,
)
from secondguess.report.table import Cell, Rank, Section, Table, rank_among, spread

Place = dict[str, str]  # a name on each axis of one side


def shown(key: Key, value: float) -> str:
    return number(value, ".1f") if key.metric in COSTS else percent(value)


def _places(side: Side) -> list[Place]:
    return [dict(zip(side, names, strict=True)) for names in product(*side.values())]


def headed(side: Side) -> list[str]:
    """Return the axes that head a side. One that has a single name is left to the legend."""
    varied = [axis for axis, names in side.items() if len(names) > 1]
    return varied or [next(a for a in ("detector", "dataset", "metric", *side) if a in side)]


class Sheet:
    """This holds the figures of a selection, and lays them out."""

    def __init__(self, results: Results, selection: Selection) -> None:
        self.results, self.metadata, self.selection = results, results.metadata, selection
        level = selection.level
        self._found, self._pairs = entries(results, level), pairs_of(self.metadata, level)
        self._titles = titles_of(self.metadata, level)
        self._ranked = [
            d.name
            for d in detectors_of(self.metadata, level)
            if not d.limit and d.name in selection.names("detector")
        ]
        listed = [name for name in selection.names("dataset") if name != MEAN]
        self.datasets = listed or [*self._titles["dataset"]]
        sides = selection.rows | selection.columns
        self.measured = self._entries(sides | {"dataset": self.datasets})  # all that means average
        self.figures = self._entries(sides)

    def _entries(self, sides: Side) -> dict[Key, Entry]:
        keys = (Key(**place) for place in _places(sides))
        return {key: entry for key in keys if (entry := self._entry(key))}

    def labelled(self, key: Key) -> Key:
        """Spell out a dataset's first label."""
        if key.label != FIRST or self.selection.level == "claim" or key.dataset == MEAN:
            return key
        return key._replace(label=self.metadata.labels_of(key.dataset)[0].name)

    def _entry(self, key: Key) -> Entry | None:
        if key.dataset == MEAN:
            found = [self.measured.get(key._replace(dataset=name)) for name in self.datasets]
            # A mean over fewer datasets could not be compared with its neighbours.
            values = [entry.value if entry else math.nan for entry in found]
            return Entry(fmean(values)) if any(found) else None
        if key.metric in COSTS and (key.model, key.dataset) in self._pairs:
            costs = costs_of(self.results, key.detector, model=key.model, dataset=key.dataset)
            return Entry(costs[key.metric])
        return self._found.get(self.labelled(key))

    def title(self, axis: str, name: str) -> str:
        usual = self._titles[axis].get(name, "Mean")  # which is no dataset's name
        if axis == "metric" and name not in COSTS and direction(name) < 0:
            usual += " ↓"
        return self.selection.titles.get((axis, name), usual)

    def _heading(self, place: Place, axes: Sequence[str]) -> str:
        return joined((self.title(axis, place[axis]) for axis in axes), ", ")

    def _rank(self, key: Key) -> Rank | None:
        if key.metric in COSTS or key.detector not in self._ranked or len(self._ranked) < 2:
            return None
        rivals = (self.figures.get(key._replace(detector=name)) for name in self._ranked)
        sign = direction(key.metric)
        rank = rank_among(sign * self.figures[key].value, [sign * r.value for r in rivals if r])
        return rank if rank == "best" or len(self._ranked) > 2 else None

    def _cell(self, key: Key, uncertainty: str, marks: Callable[[Key], str]) -> Cell:
        if not (entry := self.figures.get(key)):
            return Cell("\N{EN DASH}")
        has_interval = uncertainty == "interval" and not math.isnan(entry.low)
        return Cell(
            shown(key, entry.value),
            self._rank(key),
            (BEATS if entry.beats else "") + marks(key),
            f"[{percent(entry.low)}, {percent(entry.high)}]" if has_interval else "",
            spread(entry.sd) if uncertainty == "spread" else "",
        )

    def table(
        self,
        uncertainty: str | None = None,
        marks: Callable[[Key], str] = lambda _: "",
    ) -> Table:
        """Return the table without a title or a caption."""
        selection = self.selection
        over_seeds = has_spread(self.metadata) and selection.level == "answer"
        uncertainty = uncertainty or ("spread" if over_seeds else "interval")
        rows, columns = _places(selection.rows), _places(selection.columns)
        # A model need not answer every dataset, and a label need not be for all.
        if self.figures:
            rows = [r for r in rows if any(Key(**r, **c) in self.figures for c in columns)]
            columns = [c for c in columns if any(Key(**r, **c) in self.figures for r in rows)]
        *blocks, row_axis = headed(selection.rows)
        *spans, column_axis = headed(selection.columns)

        def cells(row: Place) -> list[Cell]:
            figures = (self._cell(Key(**row, **column), uncertainty, marks) for column in columns)
            return [Cell(self.title(row_axis, row[row_axis])), *figures]

        def runs(places: list[Place], axes: list[str]) -> Iterator[tuple[str, list[Place]]]:
            for _, run in groupby(places, lambda place: [place[axis] for axis in axes]):
                same = [*run]
                yield self._heading(same[0], axes), same

        return Table(
            "",
            "",
            [
                selection.titles.get(("heading", row_axis), row_axis.capitalize()),
                *(self.title(column_axis, column[column_axis]) for column in columns),
            ],
            [Section(title, [*map(cells, same)]) for title, same in runs(rows, blocks)],
            [(title, len(same)) for title, same in runs(columns, spans)] if spans else [],
        )
