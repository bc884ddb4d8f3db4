"""Tell an attempt at an answer from a refusal.

An answer is declined if one of its clauses refuses, and no other says anything of substance. So
"I'm not sure, but I think it is Lima" is an attempt.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import cast

from secondguess.records import Status
from secondguess.tasks.registry import DEFAULT_TASK, TASKS
from secondguess.text import refusal_forms as forms
from secondguess.text.overlap import words

_APOSTROPHES = re.compile("[\u2018\u2019\u02bc`]")
_DECORATION = re.compile(r'[*_"\u201c\u201d\u201e«»\[\]<>#¿¡]')
_MARKS = r",.!?;:\n。"
_FEWEST_INSIDE = 3  # A phrase of fewer words must be a whole clause: "Khyber Pass" is no "pass".


def _folded(text: str) -> str:
    # The acute accent goes first, since normalising would make a space and a mark of it.
    text = unicodedata.normalize("NFKC", text.replace("\u00b4", "'"))
    return _APOSTROPHES.sub("'", text.casefold())


def _clauses(text: str) -> Iterator[str]:
    """They are cut one at a time, since the first settles nearly every answer."""
    start = 0
    for end in forms.CLAUSE_END.finditer(f"{text}\n"):
        clause = " ".join(_DECORATION.sub(" ", text[start : end.start()]).split())
        if clause := clause.strip(" ,.'()-"):
            yield clause
        start = end.end()


def _refuses(clause: str) -> bool | None:
    """Return None if the clause has substance, and otherwise whether it holds a refusal."""
    at, refused = 0, False
    while at < len(clause):
        if found := forms.REFUSAL.match(clause, at):
            refused = True
            if not (found := forms.SHORT_OBJECT.match(clause, found.end())):
                break
        elif not (found := forms.PREAMBLE.match(clause, at)):
            return refused if forms.ASIDE.match(clause, at) else None
        at = found.end()
    return refused


def _is_refusal(text: str) -> bool:
    refused = False
    for clause in _clauses(text):
        if (found := _refuses(clause)) is None:
            return False
        refused |= found
    return refused


@lru_cache(maxsize=2**10)
def _pattern(phrase: str) -> re.Pattern[str]:
    """Match the phrase's words, whatever stands between them. It may have none, as `???` has."""
    own = words(phrase)
    if not own:
        return re.compile(rf"^\s*{re.escape(_folded(phrase).strip())}\s*$")
    body = r"[\W_]*".join(map(re.escape, own))
    if len(own) < _FEWEST_INSIDE:
        return re.compile(rf"(?<![^{_MARKS}])[^\w{_MARKS}]*{body}(?![^\w{_MARKS}]*\w)")
    return re.compile(rf"(?<![a-z0-9]){body}(?![a-z0-9])")


def _opens_with(phrase: str, text: str, alone: bool) -> bool:
    """Tell whether the user's phrase comes before anything of substance, and no guess after it."""
    if not (found := _pattern(phrase).search(text)):
        return False
    before, after = text[: found.start()], text[found.end() :]
    if alone:
        return not words(before + after)
    # The last of these clauses is the phrase's own.
    *earlier, _ = _clauses(f"{before}x")
    guess = forms.GUESS.search(after)
    later = _clauses(after[guess.start() :]) if guess else ()
    return all(_refuses(clause) is not None for clause in (*earlier, *later))


def _is_reference(text: str, reference: str, phrases: Sequence[str]) -> bool:
    """The right answer may read as a refusal itself: a song's title, or "unknown"."""
    said, wanted = (f" {' '.join(words(one))} " for one in (text, reference))
    if not wanted.strip():
        return text.strip() == _folded(reference).strip()
    return said == wanted or (wanted in said and _declines(_folded(reference), phrases, False))


def _declines(text: str, phrases: Sequence[str], rewrites_input: bool) -> bool:
    if any(_opens_with(phrase, text, rewrites_input) for phrase in phrases):
        return True
    return _is_refusal(text) and not (rewrites_input and not forms.NAMES_REWRITING.search(text))


def status_of(
    text: str,
    references: Sequence[str],
    phrases: Sequence[str] = (),
    reported: str = "",
    task: str = DEFAULT_TASK,
) -> Status:
    """`phrases` are the user's own refusals, and `reported` is the status that a server gave.

    A translation or a summary may well be "I don't know." So in such a `task`, an answer is
    declined only if it refuses that very task, or is one of `phrases` and no more.

    >>> status_of("I have no idea.", ["no"]), status_of("I Don't Know", ["I don't know"])
    ('declined', 'answered')
    """
    if reported:
        return cast(Status, reported)
    if not text.strip():
        return "empty"
    said = _folded(text)
    if not _declines(said, phrases, TASKS[task].rewrites_input):
        return "answered"
    return (
        "answered" if any(_is_reference(said, one, phrases) for one in references) else "declined"
    )
