"""Judge stored answers."""

from collections.abc import Callable, Iterable, Sequence

import pyarrow as pa

from secondguess import store
from secondguess.records import Generation, Question
from secondguess.store import File

Judge = Callable[[Sequence[str], Sequence[Sequence[str]]], Iterable[float]]


def judge_shards(judge: Judge, questions: Sequence[File], shards: Sequence[File]) -> pa.Table:
    """Columns: id, quality. `judge` maps the greedy answers and their references to qualities."""
    ids: list[str] = []
    qualities: list[float] = []
    for question_shard, shard in zip(questions, shards, strict=True):
        references = {q.id: q.references for q in store.read_records(Question, [question_shard])}
        answers = {g.id: g.greedy.text for g in store.read_records(Generation, [shard])}
        ids += answers
        qualities += judge(list(answers.values()), [references[id_] for id_ in answers])
    return pa.table({"id": ids, "quality": qualities})
