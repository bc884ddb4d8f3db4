"""Which questions each model gets of each dataset, and their shards."""

import os
from statistics import fmean

from secondguess.config import Dataset, Model, Study
from secondguess.data import selection
from secondguess.errors import UserError
from secondguess.jobspec import Layout, SelectionSpec
from secondguess.keys import key
from secondguess.planning.completing import prompt_of
from secondguess.records import Question


def layout_of(study: Study, model: Model, dataset: Dataset) -> Layout:
    _, wording = prompt_of(study, dataset)
    return Layout(
        task=wording.task,
        context=wording.has_context,
        **dataset.model_dump(include={"columns", "sheet", "separator"}),
        **model.model_dump(include={"answers", "samples", "correct", "wrong"}),
        taken=[n for m in study.models_of(dataset) for n in (m.answers, *(m.samples or [])) if n],
    )


def _content(question: Question, layout: Layout) -> list[object]:
    given: list[object] = [question.answer, question.samples, question.quality]
    if layout.claim_set:
        given = [question.answer, [[c.text, c.spans, c.wrong] for c in question.claims]]
    elif not layout.answers:
        given = []
    return [
        question.id,
        question.text,
        question.references,
        *[question.context] * layout.context,
        *given,
    ]


class Slices:
    """Reads every local file. `study` is the given one, with what the files lack filled in."""

    def __init__(self, study: Study) -> None:
        self.selections: dict[str, SelectionSpec] = {}
        # Of a local selection: the mean length of a question, and of its existing answer.
        self.characters: dict[str, tuple[float, float]] = {}
        self._given = study
        self._unreferenced: set[str] = set()
        found: dict[str, tuple[str, int]] = {}
        self._places: dict[tuple[str, str], tuple[str, int]] = {}
        for model, dataset in study.pairs:
            layout = layout_of(study, model, dataset)
            same = dataset.name + layout.model_dump_json()
            found[same] = found.get(same) or self._slice(dataset, layout)
            self._places[model.name, dataset.name] = found[same]
        self.study = study.model_copy(update={"datasets": [*map(self._marked, study.datasets)]})

    def of(self, model: Model, dataset: Dataset) -> tuple[str, tuple[str, ...]]:
        """The selection's key, and each shard's rows."""
        (name, count), size = self._places[model.name, dataset.name], self.study.shard_size
        return name, tuple(f"{row}-{min(row + size, count)}" for row in range(0, count, size))

    def _marked(self, dataset: Dataset) -> Dataset:
        if dataset.name not in self._unreferenced:
            return dataset
        columns = dataset.columns.model_copy(update={"references": []})
        return dataset.model_copy(update={"columns": columns})

    def _slice(self, dataset: Dataset, layout: Layout) -> tuple[str, int]:
        study, limit = self._given, dataset.limit or self._given.limit
        data_dir = study.data_dir or os.environ.get("SECONDGUESS_DATA_DIR")
        spec = selection.resolve(dataset, data_dir, layout)
        content: list[object]
        questions: list[Question] = []
        if spec.path:
            questions = selection.local_questions(spec)
            content, count = [_content(q, spec.layout) for q in questions], len(questions)
            if not questions[0].references:
                self._unreferenced.add(dataset.name)
            _check_given(spec, questions[:limit])
        elif spec.hub:
            if not limit and spec.ids is None:
                raise UserError(
                    f"datasets: {dataset.name} is on the Hub, and its size is not known before "
                    "the download. Give it a `limit`. One above its size does no harm."
                )
            count = (limit or 0) if spec.ids is None else max(len(spec.ids) - spec.offset, 0)
            content = [spec.download, spec.ids, spec.offset]
        else:
            count, content = selection.hub_count(spec), [spec.download, spec.ids, spec.offset]
        if count == 0:
            raise UserError(
                f"datasets: {dataset.name} has no questions left. Check `offset` and `ids`."
            )
        count = min(count, limit or count)
        name = key(spec.builtin or ("hub" if spec.hub else "file"), content)
        if spec.hub and spec.ids is None:  # two entries may differ in their `limit` alone
            rows = max(spec.offset + count, self.selections.get(name, spec).rows or 0)
            spec = spec.model_copy(update={"rows": rows})
        self.selections[name] = spec
        if chosen := questions[:count]:
            asked = fmean(len(question.text + question.context) for question in chosen)
            self.characters[name] = asked, fmean(len(question.answer or "") for question in chosen)
        return name, count


def _check_given(spec: SelectionSpec, questions: list[Question]) -> None:
    layout = spec.layout
    filled = {
        layout.answers: any(question.answer for question in questions),
        ", ".join(layout.samples or []): any(question.samples for question in questions),
        layout.correct or layout.wrong: any(q.quality is not None for q in questions),
    }
    for column, has_values in filled.items():
        if column and not has_values:
            raise UserError(
                f"{spec.path}: the column `{column}` is empty in every chosen row. Fill it, or "
                "take it out of the study."
            )
