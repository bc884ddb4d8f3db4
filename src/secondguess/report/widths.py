"""This module measures text as pdflatex sets it, from the font metrics that matplotlib ships.

ACL's style uses Times. A manuscript that names no font gets Computer Modern, which is wider.
"""

import re
import unicodedata
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Literal

from secondguess.report.markup import MINUS, printed

Family = Literal["times", "modern"]
Face = Literal["roman", "bold", "italic"]

_FILES: dict[Family, dict[Face, str]] = {
    "times": {"roman": "ptmr8a", "bold": "ptmb8a", "italic": "ptmri8a"},
    "modern": {"roman": "cmr10", "bold": "cmr10", "italic": "cmti10"},
}
# Computer Modern is drawn wider in small sizes and in bold. These are the widths of a digit in
# cmr, cmbx and cmti at each size, over its width in the file above.
_WIDER: dict[Face, dict[int, float]] = {
    "roman": {6: 1.23, 8: 1.063, 9: 1.028, 11: 1},
    "bold": {8: 1.225, 9: 1.184},
    "italic": {8: 1.075, 9: 1.028},
}
# Both families take these from Computer Modern's maths fonts: ems at 10 points, and then by size.
_MATHS = {"†": 0.445, "‡": 0.445, "△": 0.889, "▽": 0.889, "|": 0.278} | dict.fromkeys("↑↓\\{}", 0.5)
_MATHS |= dict.fromkeys("±≤≥≈<>\N{MINUS SIGN}\N{MULTIPLICATION SIGN}", 0.778)
_WIDER_MATHS = {6: 1.3, 8: 1.063, 9: 1.028, 11: 1}
# These are not at their ASCII codes in Computer Modern. No other character is over an em wide.
_OTHERS = {"_": 0.5, "~": 0.55, "^": 0.5, '"': 0.6, "$": 0.5}


@cache
def _metrics(file: str) -> tuple[dict[str, float], dict[tuple[str, str], float]]:
    """Return the widths of the ASCII characters and the kerning of their pairs, in ems."""
    from matplotlib import get_data_path

    text = Path(get_data_path(), "fonts/afm", f"{file}.afm").read_text(encoding="latin-1")
    glyphs = re.findall(r"^C (-?\d+) ; WX ([\d.]+) ; N (\w+)", text, re.MULTILINE)
    characters = {name: chr(int(code)) for code, _, name in glyphs if 32 < int(code) < 127}
    spaced = characters | {"space": " "}
    widths = {spaced[name]: float(width) / 1000 for _, width, name in glyphs if name in spaced}
    kerns = {
        (characters[left], characters[right]): float(kern) / 1000
        for left, right, kern in re.findall(r"^KPX (\w+) (\w+) (\S+)", text, re.MULTILINE)
        if left in characters and right in characters
    }
    return widths | _OTHERS, kerns


@cache
def width(text: str, size: int, family: Family, face: Face = "roman") -> float:
    """Return a line's width in points."""
    widths, kerns = _metrics(_FILES[family][face])
    signed = MINUS.sub("\N{MINUS SIGN}", printed(text))
    bare = [unicodedata.normalize("NFD", character)[0] for character in signed]
    letters = sum(widths.get(c, 1) for c in bare if c not in _MATHS)
    letters += sum(kerns.get(pair, 0) for pair in pairwise(signed))
    if family == "modern":
        letters *= _WIDER[face][size]
    return size * (letters + _WIDER_MATHS[size] * sum(_MATHS.get(c, 0) for c in bare))
