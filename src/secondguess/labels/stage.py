"""Label stored answers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import pyarrow as pa

from secondguess.config.specs import LabellingSpec, LabelSpec
from secondguess.labels.registry import LABELLERS
from secondguess.models.toolkit import Toolkit
from secondguess.records import Question
from secondguess.storage import store

# With more questions than a shard's, an encoder pads less and meets more texts twice.
_ENCODED_AT_ONCE = 4000

Judge = Callable[[Sequence[str], Sequence[Question]], Iterable[float | None]]


def load_judge(spec: LabelSpec, revision: str) -> Judge:
    judge = LABELLERS[spec.method].judge
    return partial(judge, **Toolkit(spec.model, revision).tools_for(judge)) if spec.model else judge


def _batches(spec: LabellingSpec, fewest: int) -> Iterator[tuple[list[str], list[Question]]]:
    """Yield answers and their questions, joining whole shards until there are `fewest`."""
    answers: list[str] = []
    questions: list[Question] = []
    for question_shard, shard in zip(spec.questions, spec.answers, strict=True):
        questions += store.read_records(Question, [question_shard])
        answers += [row[0]["text"] for row in store.read_column([shard], "answers")]
        if len(questions) >= fewest:
            yield answers, questions
            answers, questions = [], []
    if questions:
        yield answers, questions


def label_answers(spec: LabellingSpec) -> pa.Table:
    """Return the columns `id` and `quality`. An answer that has no quality has no row."""
    judge = load_judge(spec.label, spec.record and store.read_json(spec.record)["revision"])
    fewest = _ENCODED_AT_ONCE if LABELLERS[spec.label.method].role == "embedding" else 1
    ids: list[str] = []
    qualities: list[float | None] = []
    for answers, questions in _batches(spec, fewest):
        ids += [question.id for question in questions]
        qualities += judge(answers, questions)
    return pa.table({"id": ids, "quality": qualities}).drop_null()
