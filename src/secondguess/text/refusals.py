"""Tell an attempt at an answer from a refusal."""

from collections.abc import Sequence
from typing import cast

from secondguess.records import Status
from secondguess.text.overlap import words

_PHRASES = ("I don't know", "I do not know", "I have no idea")


def status_of(
    text: str, references: Sequence[str], phrases: Sequence[str] = (), reported: str = ""
) -> Status:
    """`phrases` are the user's own refusals, and `reported` is the status that a server gave."""
    if reported:
        return cast(Status, reported)
    if not text.strip():
        return "empty"
    said = words(text)
    if said in map(words, (*_PHRASES, *phrases)) and said not in map(words, references):
        return "declined"
    return "answered"
