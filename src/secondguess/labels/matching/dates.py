"""Write dates as day, month and year, so that a year or a month is still found inside one."""

from functools import cache, partial

import regex

_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
)
_MONTH = rf"(?P<month>(?:{'|'.join(_MONTHS)})\b|(?:{'|'.join(m[:3] for m in _MONTHS)}|Sept)\b\.?)"
_DAY = r"(?P<day>[12]\d|3[01]|0?[1-9])(?:st|nd|rd|th)?(?![\w:]|[.,]\d{1,3}\b)"
_DAYS = rf"{_DAY}(?:(?: ?- ?| to ){_DAY})?"
_NAMED = regex.compile(
    rf"(?i)(?<![\w.:])(?:(?P<year>\d{{4}})[ -]{_MONTH}[ -]{_DAY}(?!,? \d{{4}})"
    rf"|(?:{_DAYS}(?: of |\.? |-){_MONTH}|{_MONTH} ?(?:the )?{_DAYS}"
    rf"|{_MONTH}(?=,? (?:of )?\d{{4}}))"
    r"(?:(?:, ?| of |[ -])(?P<year>\d{4})\b)?)"
)
_NUMERIC = regex.compile(
    r"(?<![\w./-])(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d{4})(?![\w/-]|\.\d)"
)
_YEARS = regex.compile(r"\b(1\d|20)(\d\d)[-/](\d\d)\b(?![-/]\d)")


@cache
def _month(name: str) -> str:
    from dateutil.parser import parserinfo

    return _MONTHS[(parserinfo().month(name.rstrip(".")) or 0) - 1]


def _named(found: regex.Match[str]) -> str:
    days = "-".join(day.lstrip("0") for day in found.captures("day"))
    return " ".join(filter(None, [days, _month(found["month"]), found["year"]]))


def _numeric(found: regex.Match[str], day_first: bool) -> str:
    from dateutil.parser import ParserError, parse

    try:
        date = parse(found[0], dayfirst=day_first and not found[1])
    except ParserError:
        return str(found[0])
    return f"{date.day} {_MONTHS[date.month - 1]} {date.year}"


def in_each_convention(texts: list[str]) -> list[list[str]]:
    """Name the months of dates in digits. 3/4/1931 has two readings, but one for all the texts."""
    if not _NUMERIC.search(" ".join(texts)):
        return [texts]
    readers = (partial(_numeric, day_first=day_first) for day_first in (False, True))
    return [[_NUMERIC.sub(reader, text) for text in texts] for reader in readers]


def _years(found: regex.Match[str]) -> str:
    century, first, last = found.groups()
    if last > first or (first, last) == ("99", "00"):
        return f"{century}{first}-{int(century) + (last < first)}{last}"
    return str(found[0])


def in_one_order(text: str) -> str:
    """Also spell out a span of years, such as 1939-45."""
    return str(_YEARS.sub(_years, _NAMED.sub(_named, text)))
