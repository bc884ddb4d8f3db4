"""The labellers that need no model."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence

import regex

from secondguess.labels.registry import labeller
from secondguess.text.overlap import chrf, rouge, stems, words

_ARTICLES = {"a", "an", "the"}
_FILLERS = {*_ARTICLES, "and", "are", "in", "is", "it", "of", "to", "was"}
_ACCENTS = regex.compile(r"(?<=\p{Latin})\p{M}+")


def _plain(text: str) -> str:
    """Drop case, accents, punctuation and articles, unless those are all that the text has."""
    found = words(_ACCENTS.sub("", unicodedata.normalize("NFD", text)))
    return " ".join([word for word in found if word not in _ARTICLES] or found) or text.strip()


def exact(answer: str, references: Sequence[str]) -> float:
    return float(_plain(answer) in map(_plain, references))


def contains(answer: str, references: Sequence[str]) -> float:
    """Tell whether a reference's words stand in the answer, whole and in a row."""
    said = f" {_plain(answer)} "
    return float(any(f" {_plain(reference)} " in said for reference in references))


def echoes(answer: str, question: str) -> bool:
    """Tell whether an answer has no word that the question lacks, apart from the commonest."""
    return {*stems(answer)} - _FILLERS <= {*stems(question)}


def _one_by_one(measure: Callable[[str, Sequence[str]], float]) -> Callable[..., Iterable[float]]:
    return lambda answers, questions: map(measure, answers, (q.references for q in questions))


labeller("rouge", "ROUGE-L", "stemmed ROUGE-L F")(_one_by_one(rouge))
labeller("chrf", "chrF", "chrF")(_one_by_one(chrf))
labeller("exact", "Exact", "exact match", tasks=("qa",))(_one_by_one(exact))
labeller("contains", "Contains", "containment of a reference", tasks=("qa",))(_one_by_one(contains))
