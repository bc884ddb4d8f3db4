"""Label stored answers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

import pyarrow as pa

from secondguess.config import Label
from secondguess.config.specs import LabellingSpec, LabelSpec
from secondguess.labels.plugins import find_label
from secondguess.labels.registry import LABELLERS
from secondguess.models.toolkit import Toolkit
from secondguess.plugins import loading
from secondguess.records import Question
from secondguess.storage import store
from secondguess.tasks.extraction import Extraction

# With more questions than a shard's, an encoder pads less and meets more texts twice.
_ENCODED_AT_ONCE = 4000

Judge = Callable[[Sequence[str], Sequence[Question]], Iterable[float | None]]


def judges_samples(label: Label) -> bool:
    """Tell whether a label reads the answer, and does not just repeat what a file says of it."""
    if label.path:
        return find_label(label.kind, label.path).reads("answer", "final_answer")
    return not LABELLERS[label.kind].reads_column


def _own_judge(spec: LabelSpec, path: str, extraction: Extraction | None) -> Judge:
    own = find_label(spec.method, path)
    loading.load(path).check_unchanged(own, spec.code)

    def quality(text: str, question: Question) -> float | None:
        return own.quality(
            question, text, extraction(text, question.choices) if extraction else text
        )

    return partial(map, quality)


def load_judge(spec: LabelSpec, revision: str, extraction: Extraction | None = None) -> Judge:
    """A user's label gets whole answers, and so needs the `extraction`."""
    if spec.path:
        return _own_judge(spec, spec.path, extraction)
    judge = LABELLERS[spec.method].judge
    return partial(judge, **Toolkit(spec.model, revision).tools_for(judge)) if spec.model else judge


class _Case(NamedTuple):
    question: Question
    number: int  # among the question's distinct answers
    text: str  # that the label reads


def _batches(spec: LabellingSpec, fewest: int) -> Iterator[list[_Case]]:
    """Yield the answers to label, joining whole shards until there are `fewest`."""
    cases: list[_Case] = []
    extraction = None if spec.label.path else spec.extraction
    for question_shard, shard in zip(spec.questions, spec.answers, strict=True):
        questions = store.read_records(Question, [question_shard])
        for question, answers in zip(questions, store.read_column([shard], "answers"), strict=True):
            for number, answer in enumerate(answers if spec.of_samples else answers[:1]):
                text = answer["text"]
                final = extraction(text, question.choices) if extraction else text
                cases.append(_Case(question, number, final))
        if len(cases) >= fewest:
            yield cases
            cases = []
    if cases:
        yield cases


def _known(spec: LabellingSpec) -> dict[tuple[str, str], float | None]:
    """Return the qualities that another run's answers got, by question and text."""
    if spec.twin is None:
        return {}
    answers, path = spec.twin
    found = {row["id"]: row["quality"] for row in store.read_table(path).to_pylist()}
    batches = _batches(spec.model_copy(update={"answers": answers}), 1)
    return {(c.question.id, c.text): found.get(c.question.id) for cases in batches for c in cases}


def label_answers(spec: LabellingSpec) -> pa.Table:
    """Return the columns `id` and `quality`. An answer that has no quality has no row.

    With `of_samples`, there is a row for each distinct answer, whose number is in `answer`.
    """
    revision = spec.record and store.read_json(spec.record)["revision"]
    judge, known = cache(lambda: load_judge(spec.label, revision, spec.extraction)), _known(spec)
    fewest = _ENCODED_AT_ONCE if LABELLERS[spec.label.method].role == "embedding" else 1
    columns: dict[str, list[object]] = {"id": [], "answer": [], "quality": []}
    for cases in _batches(spec, fewest):
        columns["id"] += [case.question.id for case in cases]
        columns["answer"] += [case.number for case in cases]
        new = [case for case in cases if (case.question.id, case.text) not in known]
        found = iter(judge()([c.text for c in new], [c.question for c in new]) if new else [])
        keys = ((case.question.id, case.text) for case in cases)
        columns["quality"] += [known[key] if key in known else next(found) for key in keys]
    table = pa.table(columns).drop_null()
    return table if spec.of_samples else table.drop_columns("answer")
