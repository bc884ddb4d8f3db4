"""Rewrite a text so that each thing has one spelling. Case and punctuation stay."""

import unicodedata
from collections.abc import Callable

import regex

from secondguess.labels.matching.dates import in_one_order
from secondguess.labels.matching.numbers import in_digits
from secondguess.labels.matching.vocabulary import COMPARISONS

Replacement = str | Callable[[regex.Match[str]], str]
_ROMAN = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_LENGTH = r"(?:[kcm]?m|ft|mi|miles?|feet|foot|(?:kilo|centi)?met(?:re|er)s?)"

_AFTER_BLOOD_GROUP = r"(?<=\b(?:[abo]|ab)(?: rh)?)"
_ENDS_NOTE = r"\b(?! (?!major|minor|and|or|is)\p{Ll})"  # unlike `a sharp knife`
_AFTER_NAME = r"(?<=\b(?!(?:The|In|On|At|Of|For) )\p{Lu}\p{Ll}+ )"
_PER = rf"(?i)(?<=\d ?{_LENGTH})(?: ?/ ?| an | per )"


def _rewriter(*rules: tuple[str, Replacement]) -> Callable[[str], str]:
    compiled = [(regex.compile(pattern), replacement) for pattern, replacement in rules]

    def rewrite(text: str) -> str:
        for pattern, replacement in compiled:
            text = pattern.sub(replacement, text)
        return text

    return rewrite


def _in_ascii(found: regex.Match[str]) -> str:
    from anyascii import anyascii

    return str(anyascii(found[0]))


def _roman(found: regex.Match[str]) -> str:
    return str(10 * len(found[1]) + _ROMAN.index(found[2].lower()))


# NFKC would run these into the digits before them.
_before_unicode = _rewriter(
    (r"(?<=\d)(?=[¼-¾⅐-⅞])", " "),
    (r"⁻?[⁰¹²³⁴-⁹]+", r"^\g<0>"),
    (r"[™®©\u00ad\u200b\ufe0f]", ""),
    (r"(?<=\d ?)º", "°"),
    (r"[‘’ʼʻ´]", "'"),
)
_after_unicode = _rewriter(
    (r"(?<=[\p{Latin}\p{Greek}])\p{M}+", ""),
    (r"(?V1)[[\p{Latin}\p{Nd}]--\p{ASCII}]+", _in_ascii),
    (r"[‐‑‒–]|(?<=\d)—(?=\d)|(?<=\p{L})−", "-"),
    ("⁄", "/"),
    ("♯", "#"),
)
# Answers come in HTML, Markdown and LaTeX, and with the marks of GSM8K's worked solutions.
_MARKS = frozenset("<>\\#*${")
_markup = _rewriter(
    (r"<<[^<>]*>>|</?[a-z]+>|[-=]+>|\\(?:text|mathrm|left|right)\b|\\[()\[\]]", " "),
    (r"\\boxed|^#### (?=\S+\s*$)|(?<=\n)#### (?=\S+\s*$)", " Answer: "),
    (r"\\[dt]?frac\{(\d+)\}\{(\d+)\}", r"\1/\2"),
    (r"(?<![\w*])(\*{1,3}|\$)(?=\S)([^*$\n]+)(?<=\S)\1(?![\w*])", r"\2"),
    (r"\\(?=[$%])|\*\*(?!\d)|(?<=\^)\{|\{(?=,\})|(?<=\{,)\}", ""),
)
_words = _rewriter(
    (r"[^\S\n]+", " "),
    (r"(?i)\b(?:can't|cannot)", "can not"),
    (r"(?i)n't\b|(?<=\b(?:is|was|are|do|does|did))nt\b", " not"),
    (rf"(?i){_AFTER_BLOOD_GROUP}[ -]positive\b(?! \p{{Ll}})", "+"),
    (rf"(?i){_AFTER_BLOOD_GROUP}[ -]negative\b(?! \p{{Ll}})", "-"),
    (rf"(?i)(?<=\b[a-g])[ -]sharp{_ENDS_NOTE}", "#"),
    (rf"(?i)(?<=\b[a-g])[ -]flat{_ENDS_NOTE}", "♭"),
    (r"(?<![\w)+] ?)\+(?=\d)", ""),
    (r"(?i)\b(?=[ivx]{2})(x{0,3})(ix|iv|v?i{0,3})\b(?<=\w)", _roman),
    (r"(?i)\bper cent\b", "percent"),
)
_quantities = _rewriter(
    (r"(?i)\b(\d[\d.]*(?: degrees)?) below 0\b", r"-\1"),
    (rf"{_AFTER_NAME}[Tt]he (\d\d?)(?:st|nd|rd|th)\b(?! (?!of|was|is)\w)", r"\1"),  # Ivan the 4th
    *(
        (rf"(?i)(?<!\p{{Latin}}(?=\w))(?:{said}) ?(?=[-−]?\p{{Sc}}?\.?\d)", sign)
        for sign, said in COMPARISONS.items()
    ),
    (r"(?i)(?<=\p{Sc}[\d.,]+)(?:(m)|k)\b", lambda m: " million" if m[1] else " thousand"),
    (r"(?i)(?<=\d ?)mph\b", " miles per hour"),
    (r"(?i)(?<=\d ?)km?ph\b", " km per hour"),
    (rf"{_PER}(?:h|hr|hour)\b", " per hour"),
    (rf"{_PER}(?:s|sec|2nd)\b", " per seconds"),
    (rf"(?i)(?<=\d ?)({_LENGTH})(?:\^?2| squared)\b", r" square \1"),
    (rf"(?i)(?<=\d ?)({_LENGTH})(?:\^?3| cubed)\b", r" cubic \1"),
    (r"(?i)(?<=\d ?)sq\b\.?", " square"),
    (r"(?<=\d)[ -]2nd\b", " seconds"),  # `one second` was read as an ordinal
    (r"\b(?:AD|A\.D\.) (\d+)\b", r"\1 AD"),
)


def respell(text: str) -> str:
    """Return the text without accents or markup, with its numbers in digits and its dates alike."""
    if not text.isascii():
        text = unicodedata.normalize("NFKD", _before_unicode(text))
        text = unicodedata.normalize("NFC", _after_unicode(text))
    if not _MARKS.isdisjoint(text):
        text = _markup(text)
    text = in_digits(_words(text))
    return _quantities(in_one_order(text)) if any(map(str.isdigit, text)) else text
