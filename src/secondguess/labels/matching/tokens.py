"""Cut a text into words, numbers, units and symbols, each under a key that ignores its spelling."""

from functools import lru_cache
from typing import Literal, NamedTuple

import regex

from secondguess.labels.matching.numbers import NUMBER, value_of
from secondguess.labels.matching.spelling import respell
from secondguess.labels.matching.vocabulary import CURRENCIES, SHORT_UNITS, UNITS, WORDS

Kind = Literal["word", "number", "unit", "symbol"]

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_TOKEN = regex.compile(
    rf"""
      (?P<code>
          \d+(?::\d\d?)+(?!\d)                                    # 9:30
        | (?![1-9]\d?\d?(?:\.\d{{3}})+(?!\.?\d))\d+(?:\.\d+){{2,}}  # 3.11.2
        | 0\d\d+(?![.,]?\d) | \d{{100,}}                          # 007
        | \d+(?i:st|nd|rd|th)\b | \d+0'?s\b                       # 4th, 1960s
      )
    | (?P<number>{NUMBER})
    | (?P<word>
          (?:\p{{Latin}}\.)+\p{{Latin}}(?!\w)                     # U.S.
        | (?:[A-Z]|AB|Rh|Cl|Br|OH|(?<!\w)(?:[abo]|ab))-(?![\w-]|\ (?:and|or)\ \w+-\w)  # O-
        | \b[A-Z]\*(?![\w*])
        | [{_UNSPACED}]
        | [[\p{{L}}\p{{M}}]--[{_UNSPACED}]]+(?:\+\+|[\#♭]|\+(?![\w(]))?  # C++
      )
    | (?P<symbol>[[\p{{S}}\p{{N}}%&‰]--[`|~≈−]])
    """,
    regex.V1 | regex.VERBOSE,
)
_CLOCK = regex.compile(r"^0(?=\d:)|(?<=:\d\d):00$")
_LETTER_A = regex.compile(
    r"(?i)[\"'*]*(?:[^\w\s\"'*$£€]|\s*$|\s*\n)| [-(]| (?:is|was|and|or|because|since|seems|would)\b"
    r"| m(?:aj|in)or\W*$"
)
_MID_SENTENCE = regex.compile(r"(?<=[\p{L}\d,] )")
_ROUGHLY = {"about", "approx", "approximately", "around", "roughly", "circa", "between", "from"}
_UP_TO = {"to", "until", "till", "through"}


class Token(NamedTuple):
    key: str
    kind: Kind
    start: int
    end: int
    optional: bool = False  # the other text may lack it, as with an article
    joins: bool = False  # the other text may write it in one word with the token before
    inside: bool = False  # it continues a word, as in B12, so no match starts or stops before it
    letters: str = ""  # of a short unit, which may be an initial instead, as in `in 1905 J. Smith`

    @property
    def is_year(self) -> bool:
        return len(self.key) == 4 and self.key.isdecimal() and "1000" <= self.key < "2100"


class Reading(NamedTuple):
    text: str  # respelt
    tokens: tuple[Token, ...]


def _is_article(text: str, start: int, end: int) -> bool:
    """Tell `a dog` and `A dog` from `vitamin a` and `Plan A failed`."""
    is_capital = text[start] == "A" and _MID_SENTENCE.match(text, start)
    return not (_LETTER_A.match(text, end) or (is_capital and not text[end + 1].isupper()))


def _word(text: str, found: regex.Match[str], last: Token | None) -> Token:
    (start, end), key = found.span(), found[0].casefold().replace(".", "")
    gap = text[last.end : start] if last else " "
    unit = SHORT_UNITS.get(found[0]) or SHORT_UNITS.get(key)
    if unit and last and last.kind != "word" and gap in {"", " ", "-"}:
        return Token(unit, "unit", start, end, letters=key)
    if key in UNITS:
        return Token(UNITS[key], "unit", start, end, optional=UNITS[key] == "degree")
    if found["symbol"]:
        return Token(WORDS.get(key, key), "symbol", start, end)
    is_initial = last is not None and len(key) == len(last.key) == 1 and gap in {" ", ". "}
    return Token(
        WORDS.get(key, key),
        "word",
        start,
        end,
        optional=key in {"the", "an"} or (key == "a" and _is_article(text, start, end)),
        joins=bool(last and last.kind == "word" and (is_initial or gap in {"-", "'", ".", "/"})),
        inside=bool(last and not gap and last.kind == "number" and key.isascii()),
    )


def _number(found: regex.Match[str], tokens: list[Token]) -> None:
    """Add a number with its currency, and loosen the words that only introduce it."""
    start, end = found.span()
    last = tokens[-1] if tokens else None
    if last and last.kind == "word":
        earlier = [token for token in tokens[-5:-1] if token.kind != "unit"]
        spans = earlier and earlier[-1].kind == "number"
        is_between = last.key == "and" and any(token.key == "between" for token in earlier)
        if last.key in _ROUGHLY or (spans and (last.key in _UP_TO or is_between)):
            tokens[-1] = last._replace(optional=True)
    inside = bool(last and last.end == start and last.key.isascii() and last.key.isalpha())
    tokens.append(Token(str(value_of(found)), "number", start, end, inside=inside))
    if sign := found["currency"]:
        tokens.append(Token(CURRENCIES.get(sign[0], sign[0]), "unit", end, end, optional=True))
        tokens[-2] = tokens[-2]._replace(inside=False)  # as in US$5


@lru_cache(maxsize=2**14)
def read(text: str) -> Reading:
    """Return the respelt text and its tokens. A number's key is its exact value."""
    text = respell(text)
    tokens: list[Token] = []
    for found in _TOKEN.finditer(text):
        if found["number"]:
            _number(found, tokens)
        elif found["code"]:
            key = _CLOCK.sub("", found[0].lower().replace("'", ""))
            tokens.append(Token(key, "number", *found.span()))
        else:
            tokens.append(_word(text, found, tokens[-1] if tokens else None))
    if all(token.optional for token in tokens):  # as in `The The`
        tokens = [token._replace(optional=False) for token in tokens]
    return Reading(text, tuple(tokens))
