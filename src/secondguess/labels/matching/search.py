"""Find where a reference's tokens stand in an answer's."""

from collections.abc import Iterator, Sequence

from secondguess.labels.matching.tokens import Reading, Token
from secondguess.labels.matching.vocabulary import CURRENCIES

Tokens = Sequence[Token]
# These agree only after another token: `£5` and `5 pounds`, or `Henry V` and `Henry the Fifth`.
_ALIKE = ({"sterling", "pound"}, {"i", "1"}, {"v", "5"}, {"x", "10"})


def _same_word(said: Tokens, i: int, wanted: Tokens, j: int) -> tuple[int, int] | None:
    """Return the positions after a word that both have here, in however many pieces."""
    first, second = said[i].key, wanted[j].key
    if said[i].letters and wanted[j].kind == "word" and len(wanted) > 1:
        first = said[i].letters
    i, j = i + 1, j + 1
    while first != second:
        if second.startswith(first) and i < len(said) and said[i].joins:
            first, i = first + said[i].key, i + 1
        elif first.startswith(second) and j < len(wanted) and wanted[j].joins:
            second, j = second + wanted[j].key, j + 1
        elif j > 1 and {first, second} in _ALIKE:
            return i, j
        else:
            return None
    return i, j


def match_end(said: Tokens, start: int, wanted: Tokens) -> int | None:
    """Return where `wanted` ends in `said`, if it begins at `start`."""
    i, j = start, 0
    while j < len(wanted):
        is_left = i < len(said)
        if is_left and (after := _same_word(said, i, wanted, j)):
            i, j = after
        elif is_left and wanted[j].key in CURRENCIES and said[i].kind == "unit":
            return None
        elif wanted[j].optional:
            j += 1
        elif is_left and i > start and said[i].optional:
            i += 1
        else:
            return None
    return i


def is_whole(said: Tokens, wanted: Tokens, start: int = 0) -> bool:
    """Tell whether `said` is `wanted` and nothing more, from `start` on."""
    for first in range(start, len(said)):
        end = match_end(said, first, wanted)
        if end is not None and all(token.optional for token in said[end:]):
            return True
        if not said[first].optional:
            break
    return False


def places(answer: Reading, wanted: Tokens) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each run of tokens that spells `wanted`."""
    said, initials = answer.tokens, {token.key[0] for token in wanted}
    for start, token in enumerate(said):
        if token.key[0] in initials and not token.inside:
            end = match_end(said, start, wanted)
            if end and end > start and not (end < len(said) and said[end].inside):
                yield start, end
