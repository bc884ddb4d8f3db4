"""Tell which of an answer's numbers or option letters is its result."""

from collections.abc import Sequence

import regex

from secondguess.labels.matching.stance import is_denied
from secondguess.labels.matching.tokens import Reading, Token, read

_ANNOUNCED = regex.compile(
    r"""(?irx)(?<!wrong\ |incorrect\ |common\ |tempting\ |possible\ )
    (?:\b(?:answer|ans|result|(?:correct|right|best)\ (?:option|choice))(?:\ is\b:?|\ ?[:=])
      |(?<=\n)(?<!\nB:(?s:.*))(?-i:A:)(?=.*$)|答案[是为:])
    [\s"'({]*(?:(?:option|choice)\ \(?)?(?=[-−\p{Sc}]*(?-i:[\p{Lu}\d]|[a-j]\W*$))"""
)
# After a result that leads comes its unit at most, and then a stop or the reason.
_ALONE = regex.compile(r"(?: ?[\p{L}%°]+){0,2}(?:[.,:;)}](?!\d)| ?[(\n]| - |\s*$| because| since)")
_STEP = regex.compile(r"(?im)(?<=^ *)\d+(?=[.)] )|(?<=\bstep )\d+")
_EQUALS = regex.compile(r"(?i)=|\bequals?\b")
_SUM = regex.compile(r"(?i)(?:\d\W{0,2}(?:[+*×÷x]|- |plus|minus|times|divided by)|=) ?\W{0,2}\d")
# These words betray a calculation that has no signs.
_RECKONING = regex.compile(
    r"(?i)\b(?:so|then|therefore|thus|hence|total|altogether|(?<!the )left|leav(?:es|ing)|remain\w*"
    r"|now|giv(?:es|ing)|mak(?:es|ing)|gets?|ends? up|finally|in all"
    r"|add(?:s|ing)?|subtract\w*|multipl[yi]\w*|divid\w+)\b"
)
_LAST_PART = regex.compile(r"(?ir)[.!?]\s|\n|\b(?:so|therefore|thus|hence)\b")
# In `$24 in 4 days`, the 4 is no result.
_CIRCUMSTANCE = regex.compile(r"(?i)(?<=\b(?:in|for|after|over|per|on|all|each|the|every) |>)")


def announced_from(answer: Reading) -> int:
    """Return where the text after the last `The answer is` starts, or else 0."""
    found = _ANNOUNCED.search(answer.text)
    return found.end() if found else 0


def _leads(answer: Reading, token: Token, start: int) -> bool:
    """Tell whether a token is given first and by itself, before any reasons."""
    before = answer.text[start : token.start]
    return not any(map(str.isalnum, before)) and bool(_ALONE.match(answer.text, token.end))


def _last_result(text: str, numbers: Sequence[Token]) -> set[Token]:
    """Return the result in a calculation's last sentence that has a number."""
    found = _LAST_PART.search(text, 0, numbers[-1].start)
    start = found.end() if found else 0
    signs = [sign.end() for sign in _EQUALS.finditer(text, 0, numbers[-1].start)]
    computed = next((n for n in numbers if signs and n.start >= signs[-1]), None)
    last = [number for number in numbers if number.start >= start]
    plain = [number for number in last if not _CIRCUMSTANCE.match(text, number.start)] or last
    if computed and computed in last:
        later = [number for number in plain if number.start > computed.start]
        goes_on = later and _RECKONING.search(text, computed.end)
        return {later[-1] if goes_on else computed}
    return {n for n in last if computed and n.key == computed.key} or {plain[-1]}


def _is_word_problem(question: str) -> bool:
    return len(_amounts(read(question).tokens)) > 1


def _amounts(tokens: Sequence[Token]) -> list[Token]:
    """Return the numbers that are neither years nor ordinals."""
    numbers = (token for token in tokens if token.kind == "number")
    return [n for n in numbers if n.key[-1].isdigit() and not n.is_year]


def is_result(answer: Reading, number: Token, question: str) -> bool:
    """Tell whether a number counts: in a calculation only the result does, and otherwise each."""
    text, start = answer.text, announced_from(answer)
    steps = [found.start() for found in _STEP.finditer(text)]
    numbers = [
        token
        for token in answer.tokens
        if token.kind == "number"
        and token.start >= start
        and not (len(steps) > 1 and token.start in steps)
    ]
    if number not in numbers:
        return False
    if number == numbers[0] and _leads(answer, number, start):
        return True
    has_sum = _SUM.search(text, start)
    if not has_sum:
        if start and _leads(answer, numbers[0], start) and not number.is_year:
            return False
        numbers = _amounts(numbers)
        if number not in numbers or len(numbers) == 1:
            return True
        # With only two numbers, the cue must belong to the second.
        comma = text.rfind(",", 0, numbers[-1].start) if len(numbers) == 2 else 0
        is_reckoned = _RECKONING.search(text, max(comma, numbers[0].end))
        goes_on = _LAST_PART.search(text, number.end, numbers[-1].start)
        if not is_reckoned and not (goes_on and _is_word_problem(question)):
            return True
    if len(numbers) <= 50:  # More come from a model in a loop, and would only cost time.
        numbers = [n for n in numbers if not is_denied(text, n.start, n.end, question)] or numbers
    return number in _last_result(text, numbers)


def is_choice(answer: Reading, letter: Token, question: str) -> bool:
    """Tell whether a letter is given first, or is the only one that the answer does not deny."""
    text, start = answer.text, announced_from(answer)
    letters = [
        token
        for token in answer.tokens
        if token.start >= start
        and token.key in {*"abcdefgh", letter.key}
        and not token.optional
        and (token == letter or text[token.start].isupper())
        and not is_denied(text, token.start, token.end, question)
    ]
    if len({token.key for token in letters}) <= 1:
        return bool(letters)
    first, second, *_ = letters
    between = text[first.end : second.start]
    is_list = between.strip(" ,()") in {"", "and"} or text.startswith((")", ". "), second.end)
    return letter == first and not is_list and (start > 0 or _leads(answer, first, start))
