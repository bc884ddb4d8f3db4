"""This module builds the tables that a study declares."""

from dataclasses import replace

from secondguess.config.tables import PaperTable
from secondguess.report.legend import cautions, legend
from secondguess.report.markup import joined, worded
from secondguess.report.results import Results
from secondguess.report.selection import selected
from secondguess.report.sheet import Sheet
from secondguess.report.table import Table


def declared_table(results: Results, table: PaperTable) -> Table:
    sheet = Sheet(results, selected(table, results.metadata))
    built, caption = sheet.table(table.uncertainty), worded(table.caption) if table.caption else ""
    if not table.legend:
        return replace(built, caption=caption)
    if caption[-1:].isalnum():
        caption = joined([caption, "."], "")
    return replace(built, caption=joined([caption, legend(sheet, built)]))


def declared_cautions(results: Results, table: PaperTable) -> list[str]:
    return [*cautions(Sheet(results, selected(table, results.metadata)))]
