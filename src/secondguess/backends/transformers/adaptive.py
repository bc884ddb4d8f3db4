"""Adaptive sampling stops before the sample that would be one answer too many.

A sample that repeats an answer costs a tree nothing. A question that has had `most` answers beside
the greedy one, and is about to get another, has shown that the model is unsure of it.
"""

from collections.abc import Iterator, Sequence
from typing import Literal

Fate = Literal["decode", "wait", "drop"]


def fates(rows: Sequence[Sequence[int]], ended: Sequence[int], most: int) -> Iterator[Fate]:
    """Yield each row's fate. `rows` hold their members, and `ended` each answer's first member.

    A row is decoded only once its first member is sure to be kept, so no token is wasted. Until
    they end, the earlier members may stay together or all fork. Member 0 is the greedy answer.
    """
    for first, *_ in rows:
        done = sum(0 < member < first for member in ended)
        if done + sum(0 < member < first for row in rows for member in row) < most:
            yield "decode"
        else:
            yield "wait" if done + sum(0 < row[0] < first for row in rows) < most else "drop"
