"""Tables are measured as pdflatex sets them, and fit ACL's page without being scaled."""

import re
import subprocess
from types import SimpleNamespace

import pytest
from conftest import need
from typeset import FONTS, compiled, complaints

from secondguess.report import latex, layout
from secondguess.report.markup import Latex, escape
from secondguess.report.table import Cell, Section, Table
from secondguess.report.widths import width

TEXTS = [
    "84.2",
    "[-20.6, 35.1]",
    "± 0.3",
    "HaluEval-QA",
    "SmolLM2-1.7B-Instruct",
    "Semantic entropy (layer=12, token=last)",
    "Röntgen & 50% <a|b> ↓",
]
FACES = {"roman": r"\upshape", "bold": r"\bfseries", "italic": r"\itshape"}


def figures(columns, rows=3, title="MSP", note="[77.8, 89.8]", heading="NQ"):
    cell = Cell("84.2", "best", "†△*", note)
    body = [[Cell(f"{title}{row}"), *[cell] * columns] for row in range(rows)]
    headings = [f"{heading}{column}" for column in range(columns)]
    groups = [(f"Group {n}", 2) for n in range(columns // 2)] if columns % 2 == 0 else []
    return Table("Title", "Words. " * 40, ["Detector", *headings], [Section("Bot", body)], groups)


ONLY_IN_TIMES = figures(4, title="Entropies ")


def cells_of(parts):
    rows = (row for part in parts for block in part.blocks for row in block.rows)
    return sum(cell.text == "84.2" for row in rows for line in row for cell in line)


@pytest.mark.parametrize("font", FONTS)
def test_widths_are_pdflatexs_and_no_table_juts_out(tmp_path, font):
    samples = [(text, size, face) for text in TEXTS for size in (8, 9) for face in FACES]
    boxes = (
        rf"\sbox0{{\fontsize{{{size}}}{{10}}\frenchspacing{FACES[face]} {escape(text)}}}"
        r"\typeout{WIDTH \the\wd0}"
        for text, size, face in samples
    )
    tables = [figures(n, note=note) for n in (1, 2, 3, 6, 8, 14) for note in ("", "[77.8, 89.8]")]
    tables += [figures(6, rows=70), figures(2, rows=130, note="")]
    tables += [figures(3, title="北京" * 9 + "W" * 60, heading="a_long/name-of a dataset " * 3)]
    parts = [layout.floats(table) for table in tables]
    for table, own in zip(tables, parts, strict=True):
        assert cells_of(own) == len(table.sections[0].rows) * (len(table.columns) - 1)
    parts.append(layout.declared_floats(figures(8), "column")[0])
    if font == "times":
        parts.append(layout.declared_floats(ONLY_IN_TIMES, "column")[0])
    source = "".join(latex.floats_source("%", f"t{n}", "-", own) for n, own in enumerate(parts))
    assert {*re.findall(r"\\fontsize\{(\d+)", source)} == {"8", "9"}
    assert not re.search(r"resizebox|scalebox|\\tiny|\\scriptsize", source)

    log = compiled(tmp_path, "\n".join([*boxes, "Text", source]), font=font)
    assert complaints(log) == []
    for (text, size, face), real in zip(samples, re.findall(r"WIDTH (\S+)pt", log), strict=True):
        # Only numbers are set in bold, so its letters are scaled as Computer Modern's digits are.
        share = 0.03 if (font, face) == ("modern", "bold") else 0.012
        assert width(text, size, font, face) == pytest.approx(float(real), rel=share), text


def test_the_measures_are_those_of_a_page_with_acls_margins(tmp_path):
    log = compiled(tmp_path, r"\typeout{IS \the\columnwidth\space\the\textwidth}")
    real = map(float, re.search(r"IS (\S+)pt (\S+)pt", log).groups())
    assert [*real] == pytest.approx([*layout.MEASURES.values()], abs=0.01)


def test_a_table_takes_one_column_if_that_is_enough():
    places = [layout.floats(figures(columns))[0].place for columns in (1, 4)]
    assert places == ["column", "page"]


def test_a_declared_table_says_how_it_falls_short():
    def faults(table, place):
        return " ".join(layout.declared_floats(table, place)[1])

    assert faults(figures(3), "column") == faults(figures(8), "page") == ""
    wide = faults(figures(8), "column")
    assert re.search(r"split in \d: it needs 1\d\.\d cm of the 7\.7 cm.*`width: page`", wide)
    assert "`width: page`" not in faults(figures(14), None)
    assert "longer than ACL's page" in faults(figures(1, rows=90), None)
    assert "in Times" in faults(ONLY_IN_TIMES, "column")
    assert "juts out" in faults(
        Table("", "", [Latex("W" * 60, "W" * 60), "A"], [Section("", [[Cell("a"), Cell("b")]])]),
        "column",
    )


def test_a_paper_with_a_hundred_tables_compiles(tmp_path, monkeypatch):
    """One file has more floats than LaTeX holds, and so have all the short ones together."""
    sizes = {"long": 55} | {f"short{number}": 5 for number in range(11)}
    [tall] = layout.floats(figures(0, rows=40))
    for name, count in sizes.items():
        source = latex.floats_source("%", name, "-", [tall] * count)
        (tmp_path / f"{name}.tex").write_text(source)
    monkeypatch.setattr(latex, "table_names", lambda _: [*sizes])
    monkeypatch.setattr(latex, "figure_names", lambda _: [])
    results = SimpleNamespace(metadata=SimpleNamespace(name="many"), declared=[])
    (tmp_path / "paper.tex").write_text(latex.paper(results))
    need("pdflatex")
    command = ["pdflatex", "-interaction=batchmode", "-halt-on-error", "-draftmode", "paper.tex"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "paper.aux").read_text().count(r"\newlabel") == 110
