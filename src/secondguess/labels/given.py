"""The label that a file brings with its answers."""

from collections.abc import Sequence

from secondguess.labels.registry import labeller
from secondguess.records import Question


@labeller("given", "Given", "quality given in the file", reads_column=True)
def as_given(answers: Sequence[str], questions: Sequence[Question]) -> list[float | None]:
    return [question.quality for question in questions]
