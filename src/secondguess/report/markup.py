"""Text stays text in LaTeX, unless a study says that it is LaTeX."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Self

from secondguess.config.tables import Wording

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_SYMBOLS = {
    **dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK.split(), strict=True)),
    **{"†": "dagger", "△": "bigtriangleup", "▽": "bigtriangledown", "±": "pm", "·": "cdot"},
    **{"↑": "uparrow", "↓": "downarrow", "→": "rightarrow", "‡": "ddagger", "∞": "infty"},
    **{"≤": "leq", "≥": "geq", "≈": "approx", "\N{MULTIPLICATION SIGN}": "times"},
}
_ESCAPES = {
    **{character: rf"\ensuremath{{\{name}}}" for character, name in _SYMBOLS.items()},
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\ensuremath{<}",
    ">": r"\ensuremath{>}",
    "|": r"\ensuremath{|}",
    '"': r"\texttt{\symbol{34}}",
    "`": r"{`}",
    "\N{MINUS SIGN}": r"\ensuremath{-}",
    "…": r"\mbox{...}",
    "\N{EN DASH}": r"\textendash{}",
    "\N{EM DASH}": r"\textemdash{}",
    "\N{LEFT SINGLE QUOTATION MARK}": r"\textquoteleft{}",
    "\N{RIGHT SINGLE QUOTATION MARK}": r"\textquoteright{}",
    "\N{LEFT DOUBLE QUOTATION MARK}": r"\textquotedblleft{}",
    "\N{RIGHT DOUBLE QUOTATION MARK}": r"\textquotedblright{}",
}
_TYPESET_LETTERS = set("ßæÆøØœŒłŁàáâãäåçèéêëìíîïñòóôõöùúûüýÿčřšžÀÁÂÃÄÅÇÈÉÊËÌÍÎÏÑÒÓÔÕÖÙÚÛÜÝČŘŠŽ")
_TYPESET_LETTERS |= set("ăćěğńňőśşůűźżĂĆĚĞİŃŇŐŚŞŮŰŹŻ")
MINUS = re.compile(r"(?<![^ \[(])-(?=\d)")


class Latex(str):
    """A text for the terminal and the page, whose `source` goes into LaTeX unescaped."""

    __slots__ = ("source",)
    source: str

    def __new__(cls, text: str, source: str) -> Self:
        made = super().__new__(cls, text)
        made.source = source
        return made


def printed(text: str) -> str:
    """Return the characters that pdflatex prints. One that its fonts lack is a code point."""

    def one(character: str) -> str:
        if " " <= character <= "~" or character in _ESCAPES or character in _TYPESET_LETTERS:
            return character
        return " " if character.isspace() else f"[U+{ord(character):04X}]"

    return "".join(map(one, unicodedata.normalize("NFC", text)))


def escape(value: object) -> str:
    if isinstance(value, Latex):
        return value.source
    text = "".join(_ESCAPES.get(character, character) for character in printed(str(value)))
    text = re.sub(r"\[U\+[0-9A-F]+\]", r"{\g<0>}", text)
    return re.sub("-(?=-)", "{-}", MINUS.sub(r"\\ensuremath{-}", text))


def joined(texts: Iterable[str], separator: str = " ") -> str:
    """Join the texts that are not empty, and keep the source of those that have one."""
    parts = [text for text in texts if text or isinstance(text, Latex)]
    if any(isinstance(part, Latex) for part in parts):
        return Latex(separator.join(parts), separator.join(map(escape, parts)))
    return separator.join(parts)


def worded(wording: Wording) -> str:
    r"""Return a study's title or caption on one line. LaTeX alone reads as its bare words.

    >>> worded(Wording(latex=r"\textsc{Ours} ($\alpha$)"))
    'Ours (alpha)'
    """
    text, source = wording.text, wording.latex
    if text is None:
        text = re.sub(r"\\[A-Za-z]+(?=\{)|\\(?=\w)|[{}$]|\\(.)", r"\1", source or "")
    text = " ".join(text.split())
    return text if source is None else Latex(text, " ".join(source.split()))
