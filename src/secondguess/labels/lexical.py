"""The labellers that need no model."""

import unicodedata
from collections.abc import Callable, Sequence

import regex

from secondguess.overlap import chrf, rouge, stems, words

_ARTICLES = {"a", "an", "the"}
_FILLERS = {*_ARTICLES, "and", "are", "in", "is", "it", "of", "to", "was"}
_ACCENTS = regex.compile(r"(?<=\p{Latin})\p{M}+")


def _plain(text: str) -> str:
    """Without case, accents, punctuation and articles, unless such things are all that it has."""
    found = words(_ACCENTS.sub("", unicodedata.normalize("NFD", text)))
    return " ".join([word for word in found if word not in _ARTICLES] or found) or text.strip()


def exact(answer: str, references: Sequence[str]) -> float:
    return float(_plain(answer) in map(_plain, references))


def contains(answer: str, references: Sequence[str]) -> float:
    """Whether a reference's words stand in the answer, whole and in a row."""
    said = f" {_plain(answer)} "
    return float(any(f" {_plain(reference)} " in said for reference in references))


def echoes(answer: str, question: str) -> bool:
    """Whether an answer has no word that the question lacks, apart from the commonest."""
    return {*stems(answer)} - _FILLERS <= {*stems(question)}


LEXICAL: dict[str, Callable[[str, Sequence[str]], float]] = {
    "rouge": rouge,
    "chrf": chrf,
    "exact": exact,
    "contains": contains,
}
