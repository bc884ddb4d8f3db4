"""Decide whether an answer is a reference, or gives one as its answer."""

from collections.abc import Sequence

import regex

from secondguess.labels.matching.conclusion import announced_from, is_choice, is_result
from secondguess.labels.matching.dates import in_each_convention
from secondguess.labels.matching.search import is_whole, places
from secondguess.labels.matching.stance import is_denied, is_hedged
from secondguess.labels.matching.tokens import Reading, read
from secondguess.labels.matching.vocabulary import SUBDIVISIONS

_MENTIONS = 5  # from either end, since a model in a loop makes thousands
_LEAD_IN = {"the", "my", "final", "correct", "right", "answer", "is", "option", "choice"}
_ASKS_PERCENT = regex.compile(r"(?i)%|\bper ?cent")
# What stands before or after a number, and makes it another: `<5`, `before 1954`, `5+`, `5k`.
_BOUND = regex.compile(r"(?i)(?<=[<>≤≥≠^√±第] ?|sqrt[({]|root of |\b(?:before|after) (?=\d{4}\b))")
_CHANGED = regex.compile(r"(?i)\+(?! ?\W?\d)|\^|π|(?-i:k)\b|(?<=\p{L}) per (?:hour|seconds)")
_RANGE_FROM = regex.compile(r"(?i)(?: ?- ?| to )\p{Sc}?\d")
_RANGE_TO = regex.compile(r"(?i)(?<=\d%?(?: ?- ?| to ))")
_BETWEEN = regex.compile(r"(?i)(?<=\bbetween (?:\S+ (?:\w+ )?and )?)")
_LIST = regex.compile(r"(?:[-\d.]+(?:,? and |, ?|[ \n]))+[-\d.]+")
# Where these stand among other words, they are seldom the answer: `no idea`, `one of`, `tell us`.
_EVERYDAY = regex.compile(
    r"""(?x)
      (?i:no)(?=[\ -](?!(?i:it|he|she|they|there|that|this|the|i|we|you|because|not|is)\b)\w)
    | No(?=\.\ ?\d+\b(?!\ is\b))(?<=\w\ No) | (?i:yes)(?=\ and\ no\b) | (?i:(?<=yes\ and\ )no)
    | 1(?=\ of\b) | (?<=\b(?i:no|the|this|that|which|any|every)\ )1(?!\d)
    | I(?='|\ (?!is\b)\p{Ll}) | (?<=\w')(?:s|d|m|ll|re|ve)\b
    """
)
_ALSO_ACRONYMS = {"us", "it", "who", "am", "as", "at", "in", "or", "is", "he", "me", "be", "may"}


def _shape(reference: Reading) -> str:
    """Return `letter`, `quantity` for one number with any units, or `text`."""
    needed = [token for token in reference.tokens if not token.optional]
    if needed[0].kind == "number" and all(token.kind == "unit" for token in needed[1:]):
        return "quantity"
    is_letter = len(needed) == 1 and regex.fullmatch("[a-z]", needed[0].key)
    return "letter" if is_letter else "text"


def _is_reference(answer: str, reference: str) -> bool:
    """An option's letter may follow `The answer is`."""
    said, wanted = read(answer).tokens, read(reference)
    if not wanted.tokens:
        return bool(answer.strip()) and answer.strip() == reference.strip()
    start = 0
    if _shape(wanted) == "letter":
        start = next((i for i, token in enumerate(said) if token.key not in _LEAD_IN), 0)
    return is_whole(said, wanted.tokens, start)


def _is_part_of_amount(answer: Reading, number: int) -> bool:
    """Tell whether a number is either of those in an amount such as `5 hours 30 minutes`."""
    for start in (number - 2, number):
        run = answer.tokens[max(0, start) : start + 4]
        if [token.kind for token in run] == ["number", "unit"] * 2:
            units = (run[1].key, run[3].key)
            if units in SUBDIVISIONS and answer.text[run[1].end : run[2].start] in {" ", ", "}:
                return True
    return False


def _is_other_amount(answer: Reading, first: int, end: int, question: str) -> bool:
    """Tell whether what stands around a quantity changes it, as in `<5`, `5%`, `5-10` or `5, 6`."""
    text, number, stop = answer.text, answer.tokens[first], answer.tokens[end - 1].end
    following = answer.tokens[end].key if end < len(answer.tokens) else ""
    if following == "percent" and not _ASKS_PERCENT.search(question):
        return True
    if _CHANGED.match(text, stop) or _BETWEEN.match(text, number.start):
        return True
    if _LIST.fullmatch(text.strip(" .")) or _is_part_of_amount(answer, first):
        return True
    is_range = _RANGE_FROM.match(text, number.end) or _RANGE_TO.match(text, number.start)
    return bool(is_range) and not number.is_year


def _is_restated(answer: Reading, first: int) -> bool:
    """Tell whether an amount comes in two units, as in `100 °C or 212 °F`."""
    measures: list[list[str]] = []
    for token in answer.tokens[max(0, first - 5) : first + 8]:
        if token.kind == "number":
            measures.append([])
        elif token.kind == "unit" and measures:
            measures[-1].append(token.key)
    values = {token.key for token in answer.tokens if token.kind == "number"}
    return len(values) > 1 and len(measures) == 2 and all(measures) and measures[0] != measures[1]


def _is_everyday_word(answer: Reading, first: int, reference: Reading) -> bool:
    token = answer.tokens[first]
    if answer.text.endswith(('"', "“"), 0, token.start):
        return False
    is_lowered = answer.text[token.start : token.end].islower() and not reference.text.islower()
    if token.key in _ALSO_ACRONYMS and is_lowered and not answer.text.islower():
        return True
    return token.optional or bool(_EVERYDAY.match(answer.text, token.start))


def _asserts(answer: Reading, reference: Reading, others: Sequence[str], question: str) -> bool:
    """Tell whether any mention of the reference is the answer's own view."""

    def is_right(option: str) -> bool:
        readings = (read(other).tokens for other in others)
        return any(next(places(read(option), tokens), None) for tokens in readings)

    found = [*places(answer, reference.tokens)]
    del found[_MENTIONS:-_MENTIONS]
    for first, end in found:
        while answer.tokens[first].optional and first < end - 1:
            first += 1
        text, token, shape = answer.text, answer.tokens[first], _shape(reference)
        start, stop = token.start, answer.tokens[end - 1].end
        if start < announced_from(answer):
            continue
        if end - first == 1 and _is_everyday_word(answer, first, reference):
            continue
        if token.kind == "number" and _BOUND.match(text, start):
            continue
        if shape == "quantity":
            if _is_other_amount(answer, first, end, question):
                continue
            if not is_result(answer, token, question):
                continue
            units = (t for t in answer.tokens[end : end + 1] if t.kind == "unit")
            stop = next((unit.end for unit in units), stop)
        if is_denied(text, start, stop, question):
            continue
        if shape == "letter" and not is_choice(answer, token, question):
            continue
        is_restated = shape == "quantity" and _is_restated(answer, first)
        if is_restated or not is_hedged(text, start, stop, is_right):
            return True
    return False


def is_reference(answer: str, references: Sequence[str]) -> bool:
    """Tell whether the answer is a reference and nothing more."""
    return any(
        _is_reference(said, reference)
        for said, *given in in_each_convention([answer, *references])
        for reference in given
    )


def gives_reference(answer: str, references: Sequence[str], question: str) -> bool:
    """Tell whether the answer is a reference, or asserts one among other words."""
    return any(
        _is_reference(said, reference) or _asserts(read(said), read(reference), given, question)
        for said, *given in in_each_convention([answer, *references])
        for reference in given
    )


def names_reference(answer: str, references: Sequence[str]) -> bool:
    """Tell whether a reference stands in the answer at all, if only to be denied or doubted."""
    return any(next(places(read(answer), read(wanted).tokens), None) for wanted in references)
