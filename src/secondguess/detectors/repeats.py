"""Find repeated questions, so that no fit sees a copy of the question that it scores."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from secondguess.evaluation.folds import groups_of


def _first_equal(questions: Sequence[tuple[str, str]]) -> list[int]:
    return [*map(int, groups_of(map(str, range(len(questions))), questions))]


def fold_names(questions: Sequence[tuple[str, str]]) -> list[str]:
    """Give equal pairs of a text and a passage one name, from which their fold follows.

    It depends on neither the ids nor the rows' order. A text that occurs once is its own name.
    """
    groups = _first_equal(questions)
    spelling: dict[int, tuple[str, str]] = {}
    for group, question in zip(groups, questions, strict=True):
        spelling[group] = min(spelling.get(group, question), question)
    uses = Counter(text for text, _ in spelling.values())
    return [
        text if uses[text] == 1 else f"{text}\n{passage}"
        for text, passage in (spelling[group] for group in groups)
    ]


def are_among(texts: Iterable[str], others: Collection[str]) -> list[bool]:
    """Tell for each question whether another dataset asks it too, with a passage or without."""
    groups = _first_equal([(text, "") for text in (*others, *texts)])
    return [group < len(others) for group in groups[len(others) :]]
