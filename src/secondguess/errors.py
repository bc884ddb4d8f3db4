"""The one error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class UserError(Exception):
    """A fault that the user can mend. The message names the cause and the remedy."""


def first_line(error: BaseException) -> str:
    """Return the first line of a library's error, for quoting in ours."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def unknown(kind: str, name: str, valid: Iterable[str], also: Iterable[str] = ()) -> str:
    """Word the message for a misspelt name, with the nearest valid one. `also` are never listed."""
    choices = sorted(valid)
    nearest = get_close_matches(name.lower(), [*choices, *also], n=1)
    if nearest:
        return f"unknown {kind} '{name}'. Did you mean '{nearest[0]}'?"
    return f"unknown {kind} '{name}'. Choose from: {', '.join(choices) or '(there are none)'}."
