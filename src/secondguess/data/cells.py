"""Turn one cell into a text, a list, a number or a label. Texts stay as typed."""

import ast
import contextlib
import json
import math
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from secondguess.errors import UserError
from secondguess.records import Claim

LONGEST_TEXT = 1_000_000  # characters

YES = dict.fromkeys(["true", "yes", "y"], 1.0) | dict.fromkeys(["false", "no", "n"], 0.0)
_GOOD = ["right", "correct", "up", "good", "positive", "like", "pass", "\N{THUMBS UP SIGN}"]
_BAD = ["wrong", "incorrect", "down", "bad", "negative", "dislike", "fail", "\N{THUMBS DOWN SIGN}"]
RIGHT = YES | dict.fromkeys(_GOOD, 1.0) | dict.fromkeys([*_BAD, "-1", "-1.0"], 0.0)
WRONG = YES | dict.fromkeys(_GOOD, 0.0) | dict.fromkeys(_BAD, 1.0)
_THUMBS = re.compile("^thumbs?[ _-]?|[\ufe0f\U0001f3fb-\U0001f3ff]")  # and an emoji's skin tone
_BLANK = {"", "nan", "na", "n/a", "#n/a", "null", "none"}

_STRING = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_LIST_START = re.compile(r"""\s*\[\s*["']""")
_PASSAGES_START = re.compile(r"""\s*\[\s*["'{\]]""")
_SPECIAL = re.compile("[\\[{#\r\N{NO-BREAK SPACE}\ud800-\udfff]")
_NESTED = re.compile(r"\s*[\[{]")
# NumPy prints no commas between items, and wraps an inner list in `array(..., dtype=object)`.
_NUMPY = re.compile(
    rf"""({_STRING}|[}}\])\d.])(\s+(?=['"{{\[\d-]|array\())?|\barray(?=\()|,\s*dtype=[^)]*"""
)
_PASSAGE_KEYS = ("text", "page_content", "content", "passage", "chunk")


class Numeral(str):
    """A number of a JSON file as it is written there, since 3.50 is not 3.5."""


parse_json = json.JSONDecoder(parse_int=Numeral, parse_float=Numeral).decode


class Shown(str):
    """A spreadsheet's number as the sheet shows it, which may be rounded."""

    exact: float


def typed(value: Any) -> Any:
    """Return a cell with its numbers as numbers, where the file has types, for JSON to hold."""
    if isinstance(value, Numeral):
        return json.loads(value)
    if isinstance(value, Shown):
        return value.exact
    if isinstance(value, dict):
        return {str(name): typed(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(typed, value)]
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return typed(value.tolist())
    if isinstance(value, bytes):  # an image
        return None
    return value if isinstance(value, str | int | float | None) else str(value)


def decimal_text(value: float) -> str:
    """Write a number with 15 digits at most, and without an exponent unless it is extreme."""
    short = f"{value:.15g}"
    return f"{Decimal(short):f}" if 1e-10 < abs(value) < 1e-3 else short


def is_simple(value: Any) -> bool:
    """Tell whether a cell needs no more than stripping. Most do, and large files gain by it."""
    return type(value) in (str, Numeral) and len(value) < 1000 and not _SPECIAL.search(value)


def text(place: str, value: Any) -> str:
    if not isinstance(value, str):
        if isinstance(value, list | dict | bytes):
            raise UserError(
                f"{place}: expected a text, and found {str(value)[:60]}. Flatten it, or name the "
                "part with a dot, as in the dataset's `columns: {references: answers.text}`."
            )
        if isinstance(value, float):  # from a typed file, where 1989 may have become 1989.0
            value = None if math.isnan(value) else decimal_text(value)
        value = json.dumps(value) if isinstance(value, bool) else "" if value is None else value
    found = str(value)
    if len(found) > LONGEST_TEXT:
        raise UserError(
            f"{place}: a text has {len(found):,} characters, and the limit is {LONGEST_TEXT:,}. "
            "Shorten it."
        )
    if not found.isascii() and re.search("[\ud800-\udfff]", found):
        raise UserError(f"{place}: a \\u escape is half of a character. Complete or remove it.")
    return found.replace("\N{NO-BREAK SPACE}", " ").strip()  # pasted from a page, and unseen


def parsed(value: Any) -> Any:
    """Return the list or mapping that a text spells as JSON, Python or NumPy does, if it does.

    >>> parsed("{'text': array(['a', 'b'], dtype=object)}"), parsed("[sic]")
    ({'text': ['a', 'b']}, '[sic]')
    """
    if not isinstance(value, str) or not _NESTED.match(value):
        return value
    with contextlib.suppress(ValueError, RecursionError):
        return parse_json(value)
    source = value.replace("\N{NO-BREAK SPACE}", " ").strip()
    source = _NUMPY.sub(lambda found: (found[1] or "") + ("," if found[2] else ""), source)
    with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if isinstance(found := ast.literal_eval(source), list | dict):
            return found
    return value


def listed(value: Any) -> list[Any]:
    """Return a cell's items. Only a list of texts is unpacked from a text, so `[0, 1]` stays."""
    if isinstance(value, str) and _LIST_START.match(value):
        value = parsed(value)
    return value if isinstance(value, list) else [value]


def texts(place: str, values: Iterable[Any], separator: str | None = None) -> list[str]:
    found = [text(place, item) for value in values for item in listed(value)]
    if separator:
        found = [part.strip() for whole in found for part in whole.split(separator)]
    return [*filter(None, found)]


def only_value(place: str, name: str, values: list[Any]) -> Any:
    """Return the value of a column that may have only one, which may be in a list of one."""
    if len(values) == 1 and not isinstance(values[0], list):
        return values[0]
    if len(values) > 1 and "." not in name:
        raise UserError(f"{place}: two columns are called `{name}`. Rename one.")
    value: Any = values
    while isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else None
    if isinstance(value, list):
        outer, dot, inner = name.partition(".")
        raise UserError(
            f"{place}: `{name}` has {len(value)} values, and one is needed. Name it by its "
            f"position, as in `{outer}.0{dot}{inner}`."
        )
    return value


def _passage_of(item: Any) -> Any:
    """Return a retrieved record's text under its title, or None if it has no text."""
    if not isinstance(item, dict):
        return item
    own = {str(key).lower(): value for key, value in item.items() if isinstance(value, str)}
    body = next((own[key] for key in _PASSAGE_KEYS if key in own), None)
    return body and f"{own.get('title', '')}\n{body}"


def passages(place: str, values: Iterable[Any]) -> list[str]:
    """Return the passages in some cells. A record without a text of its own is kept as JSON."""
    found = []
    for value in values:
        if isinstance(value, str) and _PASSAGES_START.match(value):
            items = parsed(value)
            value = value if None in map(_passage_of, items) else items
        for item in value if isinstance(value, list) else [value]:
            own = _passage_of(item)
            if isinstance(item, list) or (isinstance(item, dict) and own is None):
                own = json.dumps(item, ensure_ascii=False, default=str)
            found.append(text(place, own))
    return [*filter(None, found)]


def _number(value: Any, said: str) -> float:
    if isinstance(value, Shown):
        return value.exact
    if isinstance(value, float):
        return value
    number = float(said.removesuffix("%").replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    return number / 100 if said.endswith("%") else number


def score(place: str, name: str, value: Any) -> float:
    """Return NaN for an empty cell."""
    said = text(place, value).casefold()
    if said in _BLANK or said in YES:
        return YES.get(said, math.nan)
    try:
        return _number(value, said)
    except ValueError:
        raise UserError(
            f"{place}: `{name}` is '{said[:60]}'. Write a number, or leave it empty."
        ) from None


def share(place: str, name: str, value: Any, words: dict[str, float]) -> float | None:
    """Return how far a cell says yes, from 0 to 1, or None if it is empty."""
    said = text(place, value).casefold()
    if (word := said if said in words else _THUMBS.sub("", said)) in words or said in _BLANK:
        return words.get(word)
    with contextlib.suppress(ValueError):
        if 0 <= (number := _number(value, said)) <= 1:
            return number
    raise UserError(
        f"{place}: `{name}` is '{said[:60]}'. Write yes or no, true or false, up or down, or a "
        "number from 0 to 1, or leave it empty."
    )


def is_spans(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(span, dict | list) for span in value)


def wrong_claims(place: str, name: str, spans: list[Any], written: str) -> list[Claim]:
    """Return the spans as claims. They count characters in `written`, the answer with its margins.

    >>> wrong_claims("", "", [{"start": 4, "end": 9}], " At Porto.")[0].spans
    [[3, 8]]
    """
    margin, claims = len(written) - len(written.lstrip()), []
    for span in spans:
        own = {str(k).lower(): v for k, v in span.items()} if isinstance(span, dict) else {}
        try:
            start, end = map(int, (own["start"], own["end"]) if own else span)
        except (KeyError, OverflowError, TypeError, ValueError):
            start = end = -1
        quoted = str(own.get("text") or "").strip()
        if quoted and written[start:end].strip() != quoted and written.count(quoted) == 1:
            start = written.index(quoted)  # A program has trimmed the answer, or its line ends.
            end = start + len(quoted)
        if not 0 <= start <= end <= len(written):
            raise UserError(
                f"{place}: `{name}` has {str(span)[:60]}, which is no span of the answer. Give "
                "each a `start` and an `end`, which count characters."
            )
        start, end = (min(max(at - margin, 0), len(written.strip())) for at in (start, end))
        claims.append(Claim(text(place, written)[start:end], [[start, end]], True))
    return claims
