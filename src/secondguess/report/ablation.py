"""This table shows each variant of a grid, beside the one that is chosen on other questions."""

from dataclasses import replace

import pandas as pd

from secondguess.config.metadata import GridMetadata
from secondguess.report.estimates import Key
from secondguess.report.legend import legend
from secondguess.report.registry import table
from secondguess.report.results import Results
from secondguess.report.selection import FIRST, MEAN, Selection, options_text
from secondguess.report.sheet import Sheet
from secondguess.report.table import Table


def most_chosen(results: Results) -> pd.DataFrame:
    """Return the rows of grid_choices.csv for the variants that most folds chose."""
    rows = results.rows("grid_choices")
    most = rows.groupby(["model", "dataset", "label", "grid"])["folds"].transform("max")
    return rows[(rows["folds"] == most) & (most > 0)]


def _of_grid(results: Results, grid: GridMetadata) -> Table:
    metadata, datasets = results.metadata, [*results.metadata.datasets]
    titles = {
        ("detector", d.name): options_text(d) for d in metadata.detectors if d.name in grid.variants
    }
    titles |= {("detector", grid.chosen.name): "Chosen", ("heading", "detector"): "Variant"}
    selection = Selection(
        "answer",
        {"model": [*metadata.models], "detector": [*grid.variants, grid.chosen.name]},
        {
            "dataset": [*datasets, MEAN] if len(datasets) > 1 else datasets,
            "label": [FIRST],
            "metric": [metadata.metric],
        },
        titles,
    )
    sheet, rows = Sheet(results, selection), most_chosen(results).assign(metric=metadata.metric)
    favourites = {Key(*map(str, key)) for key in rows[[*Key._fields]].itertuples(index=False)}
    built = sheet.table(marks=lambda key: "‡" if sheet.labelled(key) in favourites else "")
    caption = f"{legend(sheet, built)} ‡ is chosen most often."
    return replace(built, title=f"Variants of {grid.title}", caption=caption)


@table(when=lambda metadata: metadata.has_means and metadata.grids, position=35, first_seed=False)
def ablation(results: Results) -> list[Table]:
    return [_of_grid(results, grid) for grid in results.metadata.grids]
