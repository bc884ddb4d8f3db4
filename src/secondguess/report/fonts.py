"""A figure shows names in any script: in an installed font that has it, or else by code point."""

import contextlib
import textwrap
from collections.abc import Set
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NOTE = "[U+…] is a character that no installed font has. Install one, such as Noto Sans CJK."
_NOTE_HEIGHT = 0.18  # inches
_LINE = 32  # characters, which is four code points and about a narrow panel's width


@cache
def _characters(path: str) -> frozenset[str]:
    from matplotlib.font_manager import get_font

    with contextlib.suppress(OSError, RuntimeError):  # such as a font of coloured bitmaps
        font = get_font(path)
        # Last Resort fonts have every character, as a box.
        if font.scalable and "lastresort" not in font.family_name.replace(" ", "").lower():
            return frozenset(map(chr, font.get_charmap()))
    return frozenset()


def _families(wanted: Set[str]) -> tuple[list[str], set[str]]:
    """Return font families that have the characters between them, and those that none has."""
    from matplotlib import font_manager, rcParams

    families = [*rcParams["font.family"]]
    usual = font_manager.findfont(font_manager.FontProperties(family=families))
    missing = {c for c in wanted if c != "\n"} - _characters(usual)
    # The folders are searched anew, since matplotlib's own list misses fonts installed later.
    paths = sorted(font_manager.findSystemFonts()) if missing else []
    while paths:
        path = max(paths, key=lambda path: len(missing & _characters(path)))
        if missing.isdisjoint(_characters(path)):
            break
        font_manager.fontManager.addfont(path)
        families.append(font_manager.get_font(path).family_name)
        missing -= _characters(path)
    return families, missing


def _spelt(text: str, missing: Set[str]) -> str:
    """Write characters as the LaTeX tables do."""
    return "\n".join(
        line
        if missing.isdisjoint(line)
        else textwrap.fill("".join(f"[U+{ord(c):04X}]" if c in missing else c for c in line), _LINE)
        for line in text.split("\n")
    )


def make_legible(figure: "Figure") -> None:
    """See to it that no character of the figure is drawn as a box."""
    from matplotlib.layout_engine import ConstrainedLayoutEngine
    from matplotlib.text import Text

    all_axis = [axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)]
    ticks = {
        axis: axis.get_major_formatter().format_ticks([*axis.get_majorticklocs()])
        for axis in all_axis
    }
    texts = figure.findobj(Text)
    written = [*(text.get_text() for text in texts), *map("".join, ticks.values())]
    families, missing = _families({*"".join(written)})
    for text in texts:
        text.set(text=_spelt(text.get_text(), missing), fontfamily=families)
    # Ticks get their texts anew at each drawing.
    for axis, labels in ticks.items():
        axis.set_tick_params(labelfontfamily=families)
        if not missing.isdisjoint("".join(labels)):
            axis.set_ticks(axis.get_majorticklocs(), [_spelt(label, missing) for label in labels])
    if missing:
        share = _NOTE_HEIGHT / figure.get_figheight()
        figure.set_layout_engine(ConstrainedLayoutEngine(rect=(0, share, 1, 1 - share)))
        figure.text(0.01, share / 3, _NOTE, fontsize=6)
