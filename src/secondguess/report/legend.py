"""This module words what a reader of a sheet must know, and what its author should."""

import math
from collections import Counter
from collections.abc import Iterator

from secondguess.config.metadata import DetectorMetadata
from secondguess.report.estimates import (
    COSTS,
    baselines_legend,
    has_spread,
    seeds_legend,
    variants_legend,
)
from secondguess.report.markup import joined
from secondguess.report.selection import MEAN, detectors_of
from secondguess.report.sheet import Sheet, headed
from secondguess.report.table import RANKS, Table


def _listed(sheet: Sheet, axis: str, names: list[str]) -> str:
    return joined((sheet.title(axis, name) for name in dict.fromkeys(names)), ", ")


def _shown(sheet: Sheet) -> list[DetectorMetadata]:
    everyone = detectors_of(sheet.metadata, sheet.selection.level)
    return [d for d in everyone if d.name in sheet.selection.names("detector")]


def _variants(sheet: Sheet) -> list[DetectorMetadata]:
    """Return the shown detectors that are one of several variants."""
    sizes = Counter(d.variant_of for d in detectors_of(sheet.metadata, sheet.selection.level))
    return [d for d in _shown(sheet) if d.variant_of and sizes[d.variant_of] > 1]


def _thin(sheet: Sheet) -> list[str]:
    """Return the datasets with a figure that has no interval, which a `mean` may hide."""
    return [
        key.dataset
        for key, entry in sheet.measured.items()
        if key.metric not in COSTS and math.isnan(entry.low)
    ]


def _subject(sheet: Sheet) -> str:
    """Say what is measured, and name what the headings leave out."""
    selection, metadata = sheet.selection, sheet.metadata
    axes = {*headed(selection.rows), *headed(selection.columns)}
    metrics = [name for name in selection.names("metric") if name not in COSTS]
    pieces = [_listed(sheet, "metric", metrics), " in percent"]
    if not metrics:
        pieces = [_listed(sheet, "metric", selection.names("metric"))]
    elif len(metrics) > 1:
        pieces = ["Metrics in percent"]
    pieces.append(" for single claims" if selection.level == "claim" else "")
    for axis, word in (("detector", " of "), ("model", " with ")):
        pieces += [] if axis in axes else [word, _listed(sheet, axis, selection.names(axis))]
    if selection.names("dataset") == [MEAN]:
        pieces += [", as the mean over ", _listed(sheet, "dataset", sheet.datasets)]
    elif "dataset" not in axes:
        pieces += [" on ", _listed(sheet, "dataset", sheet.datasets)]
    if "label" not in axes and selection.level == "answer" and metrics:
        used = {
            d: selection.names("label")[0] or metadata.labels_of(d)[0].name for d in sheet.datasets
        }
        if len({*used.values()}) == 1:
            pieces += [", by the label ", _listed(sheet, "label", [*used.values()])]
        else:
            each = (
                joined(
                    [sheet.title("label", label), " (", sheet.title("dataset", dataset), ")"], ""
                )
                for dataset, label in used.items()
            )
            pieces += [", by the labels ", joined(each, ", ")]
    return joined([*pieces, "."], "")


def _scope(sheet: Sheet) -> Iterator[str]:
    """Say where figures rest on fewer answers or datasets than a reader would think."""
    selection, shown = sheet.selection, _shown(sheet)
    if MEAN in selection.names("dataset") and len(selection.names("dataset")) > 1:
        untested = ", without a test" if sheet.metadata.baselines else ""
        yield joined(
            ["Under ", sheet.title("dataset", MEAN), f", datasets are averaged{untested}."], ""
        )
    for limit in sorted({d.limit for d in shown if d.limit}):
        # A usual title says so itself.
        names = [
            d.name for d in shown if d.limit == limit and ("detector", d.name) in selection.titles
        ]
        if len(names) == len(shown):
            yield f"Only the first {limit} answers were scored."
        elif names:
            yield joined(
                [_listed(sheet, "detector", names), f"scored the first {limit} answers only."]
            )
    if thin := _thin(sheet):
        names_text = _listed(sheet, "dataset", thin)
        yield joined(
            ["Too few answers are right or wrong for an interval or a test on ", names_text, "."],
            "",
        )


def legend(sheet: Sheet, table: Table) -> str:
    """Explain the figures, and those of the marks that the table can have."""
    metadata, is_claims = sheet.metadata, sheet.selection.level == "claim"
    cells = [cell for section in table.sections for row in section.rows for cell in row]
    ranks, sentences = {cell.rank for cell in cells}, [_subject(sheet)]
    has_metric = any(key.metric not in COSTS for key in sheet.figures)
    if any(cell.spread for cell in cells):
        sentences.append(seeds_legend(metadata))
    elif has_spread(metadata):
        mean = f"Mean over {len(metadata.seeds)} seeds."
        sentences.append(mean if has_metric and not is_claims else "From the first seed only.")
    if any(cell.note for cell in cells):
        sentences.append("In brackets, 95% intervals.")
    if any(key.metric in COSTS for key in sheet.figures):
        sentences.append("Costs are per question.")
    sentences += _scope(sheet)
    if "best" in ranks:
        sentences.append(RANKS if "second" in ranks else "Best in bold.")
    if has_metric and not is_claims and sheet.selection.names("dataset") != [MEAN]:
        titles = (sheet.title("detector", name) for name in metadata.baselines)
        sentences.append(joined(baselines_legend(titles), ""))
    if _variants(sheet):
        chosen = {grid.chosen.name for grid in metadata.grids}
        sentences.append(variants_legend(any(d.name in chosen for d in _shown(sheet))))
    return joined(sentences)


def cautions(sheet: Sheet) -> Iterator[str]:
    """Yield what the author must hear even without a legend, to follow the table's name."""
    names, variants = sheet.selection.names("detector"), _variants(sheet)
    for grid in sheet.metadata.grids if sheet.selection.level == "answer" else []:
        if grid.chosen.name not in names and any(d.variant_of == grid.name for d in variants):
            yield (
                f"shows a variant of {grid.name}, whose figure is optimistic if you picked it on "
                f"these questions. Show {grid.chosen.name}, which is picked on others."
            )
    if thin := ", ".join(dict.fromkeys(_thin(sheet))):
        yield f"has figures from too few right or wrong answers, on {thin}. Add questions."
