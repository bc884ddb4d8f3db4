"""This module writes escaped LaTeX that compiles with pdflatex, booktabs and graphicx alone."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

from secondguess.config.tables import PaperTable
from secondguess.report import layout, numbers
from secondguess.report.declared import declared_cautions, declared_table
from secondguess.report.declared_files import opening_line
from secondguess.report.markup import Latex, escape
from secondguess.report.registry import FIGURES, built_tables, figure_names, table_names
from secondguess.report.results import Results

_MOST_NAMES = 150_000  # With TeX Live's settings, pdflatex runs out of room at about 180,000.
_TEMPLATES = Environment(
    loader=PackageLoader("secondguess.report"),
    block_start_string="((*",
    block_end_string="*))",
    variable_start_string="(((",
    variable_end_string=")))",
    comment_start_string="((#",
    comment_end_string="#))",
    finalize=escape,
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.filters["verbatim"] = lambda source: Latex(source, source)
_TEMPLATES.filters["phantom"] = lambda text: Latex(text, text.replace("-", r"\ensuremath{-}"))


def floats_source(opening: str, label: str, numbering: str, parts: list[layout.Float]) -> str:
    template = _TEMPLATES.get_template("table.tex.jinja")
    return template.render(opening=opening, label=label, numbering=numbering, parts=parts)


def table_file(results: Results, name: str) -> str:
    parts = [part for table in built_tables(results, name) for part in layout.floats(table)]
    return floats_source("% Made by secondguess.", name.replace("_", "-"), "-", parts)


def declared_file(results: Results, table: PaperTable) -> tuple[str, list[str]]:
    """Return the file of a declared table, and a sentence for each of its faults."""
    parts, faults = layout.declared_floats(declared_table(results, table), table.width)
    source = floats_source(opening_line(table.name), table.name, ":", parts)
    if lacking := ", ".join(dict.fromkeys(re.findall(r"\{(\[U\+\w+\])\}", source))):
        faults.append(
            f"prints {lacking} for characters that pdflatex lacks. Reword those texts in `titles` "
            "or `caption`, or give them as `{latex: ...}`."
        )
    faults += declared_cautions(results, table)
    return source, [f"The table '{table.name}' {fault}" for fault in faults]


def numbers_file(results: Results) -> tuple[str, list[str]]:
    """Return numbers.tex, and a sentence if it is more than pdflatex can hold."""
    study, groups = numbers.name_part(results.metadata.name), numbers.groups(results)
    source = _TEMPLATES.get_template("numbers.tex.jinja").render(study=study, groups=groups)
    count = sum(len(group.rows) for group in groups)
    fault = f"numbers.tex has {count:,} names, which may exhaust pdflatex. Compile with lualatex."
    return source, [fault] if count > _MOST_NAMES else []


def paper(results: Results) -> str:
    metadata = results.metadata
    captions = {name: FIGURES[name].caption(results) for name in figure_names(metadata)}
    declared = [table.name for table in results.declared]  # whose captions may use numbers.tex
    tables = [*declared, *table_names(metadata)]
    template = _TEMPLATES.get_template("paper.tex.jinja")
    return template.render(metadata=metadata, tables=tables, declared=declared, captions=captions)
