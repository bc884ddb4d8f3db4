"""This module writes escaped LaTeX that compiles with pdflatex, booktabs and graphicx alone."""

import re
import unicodedata
from dataclasses import replace

from jinja2 import Environment, PackageLoader, StrictUndefined

from secondguess.report.registry import (
    FIGURES,
    TABLES,
    figure_names,
    table_names,
)
from secondguess.report.results import Results
from secondguess.report.table import Section, Table

_ROWS_PER_PAGE = 58
_ESCAPES = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\ensuremath{<}",
    ">": r"\ensuremath{>}",
    "|": r"\ensuremath{|}",
    '"': r"\texttt{\symbol{34}}",
    "`": r"{`}",
    "†": r"\ensuremath{\dagger}",
    "△": r"\ensuremath{\bigtriangleup}",
    "▽": r"\ensuremath{\bigtriangledown}",
}
_TYPESET_LETTERS = set("ßæÆøØœŒłŁàáâãäåçèéêëìíîïñòóôõöùúûüýÿčřšžÀÁÂÃÄÅÇÈÉÊËÌÍÎÏÑÒÓÔÕÖÙÚÛÜÝČŘŠŽ")


def escape(value: object) -> str:
    """Escape a value. A character that pdflatex's default fonts lack becomes its code point."""

    def one(character: str) -> str:
        if character in _ESCAPES:
            return _ESCAPES[character]
        if " " <= character <= "~" or character in _TYPESET_LETTERS:
            return character
        return " " if character.isspace() else f"{{[U+{ord(character):04X}]}}"

    text = "".join(map(one, unicodedata.normalize("NFC", str(value))))
    text = re.sub(r"(^|[ \[(])-(?=\d)", r"\1\\ensuremath{-}", text)
    return re.sub("-(?=-)", "{-}", text)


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


def _pages(table: Table) -> list[Table]:
    """Split a long table into several, since a float cannot break across pages."""
    pages: list[list[Section]] = [[]]
    for section in table.sections:
        for start in range(0, len(section.rows), _ROWS_PER_PAGE - 1):
            part = replace(section, rows=section.rows[start : start + _ROWS_PER_PAGE - 1])
            if sum(len(s.rows) + 1 for s in [*pages[-1], part]) > _ROWS_PER_PAGE:
                pages.append([])
            pages[-1].append(part)
    return [replace(table, sections=sections) for sections in pages]


def table_file(results: Results, name: str) -> str:
    pages = [page for table in TABLES[name].build(results) for page in _pages(table)]
    return _TEMPLATES.get_template("table.tex.jinja").render(name=name, tables=pages)


def paper(results: Results) -> str:
    metadata = results.metadata
    captions = {name: FIGURES[name].caption(results) for name in figure_names(metadata)}
    template = _TEMPLATES.get_template("paper.tex.jinja")
    return template.render(metadata=metadata, tables=table_names(metadata), captions=captions)
