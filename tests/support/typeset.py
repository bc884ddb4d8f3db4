"""Compile LaTeX on a page with ACL's measures."""

import re
import subprocess

from conftest import need

PREAMBLE = r"""\documentclass[11pt,twocolumn]{article}
\usepackage[a4paper,margin=2.5cm,columnsep=0.6cm]{geometry}
\usepackage{array,booktabs}
\extrafloats{100}
"""
FONTS = {"times": r"\usepackage{times}\usepackage[T1]{fontenc}", "modern": ""}


def compiled(folder, body, preamble="", font="modern"):
    """Return pdflatex's log. It goes on after an error, so that one run can show several."""
    need("pdflatex")
    source = (
        f"{PREAMBLE}{FONTS[font]}\n{preamble}\n\\begin{{document}}\n{body}\n\\end{{document}}\n"
    )
    (folder / "manuscript.tex").write_text(source)
    command = ["pdflatex", "-interaction=batchmode", "manuscript.tex"]
    subprocess.run(command, cwd=folder, capture_output=True, check=False)
    return (folder / "manuscript.log").read_text(errors="replace")


def complaints(log):
    """Return the errors, and what juts out of its column or page."""
    return re.findall(r"^!.*|^Overfull.*|Float too large.*", log, re.MULTILINE)


def text_of(folder):
    need("pdftotext")
    command = ["pdftotext", "-raw", "manuscript.pdf", "-"]
    return " ".join(subprocess.check_output(command, cwd=folder, text=True).split())
