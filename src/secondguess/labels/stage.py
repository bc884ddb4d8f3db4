"""Judge stored answers."""

from collections.abc import Callable, Iterable, Sequence

import pyarrow as pa

from secondguess import store
from secondguess.records import Generation, Question
from secondguess.store import File

# From answers, and their questions with the references, to qualities.
Judge = Callable[[Sequence[str], Sequence[Question]], Iterable[float | None]]


def one_by_one(measure: Callable[[str, Sequence[str]], float]) -> Judge:
    return lambda answers, questions: map(measure, answers, (q.references for q in questions))


def as_given(answers: Sequence[str], questions: Sequence[Question]) -> list[float | None]:
    return [question.quality for question in questions]


def judge_shards(judge: Judge, questions: Sequence[File], shards: Sequence[File]) -> pa.Table:
    """Columns: id, quality. An answer that has no quality has no row."""
    ids: list[str] = []
    qualities: list[float | None] = []
    for question_shard, shard in zip(questions, shards, strict=True):
        asked = {q.id: q for q in store.read_records(Question, [question_shard])}
        answers = {g.id: g.greedy.text for g in store.read_records(Generation, [shard])}
        ids += answers
        if answers:
            qualities += judge(list(answers.values()), [asked[id_] for id_ in answers])
    return pa.table({"id": ids, "quality": qualities}).drop_null()
