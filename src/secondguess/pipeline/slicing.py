"""Find which questions each model gets of each dataset. This reads every local file once."""

import logging
import os
from collections.abc import Mapping
from dataclasses import replace
from math import isnan
from pathlib import Path
from statistics import fmean

from secondguess.config import Dataset, Model, Study
from secondguess.config.resolved import DatasetSettings, Slice
from secondguess.config.specs import Layout, SelectionSpec
from secondguess.data import files, selection
from secondguess.data.logs import has_logprobs
from secondguess.data.survey import Survey, Table, with_columns
from secondguess.errors import UserError
from secondguess.pipeline import findings
from secondguess.pipeline.notices import count_gaps, notices_of
from secondguess.pipeline.plugins import reads_rows
from secondguess.pipeline.settings import dataset_settings
from secondguess.records import Question
from secondguess.storage.images import ImageError
from secondguess.storage.keys import digest, key

log = logging.getLogger(__name__)

_MODEL_COLUMNS = {"answers", "samples", "correct", "wrong", "logprobs"}


def _layout(study: Study, dataset: Dataset, own: DatasetSettings, model: Model | None) -> Layout:
    models = study.models_of(dataset)
    return Layout(
        task=own.task,
        context=own.template.has_context,
        **dataset.model_dump(include={"columns", "sheet", "separator", "encoding"}),
        **(model.model_dump(include=_MODEL_COLUMNS) if model else {}),
        scores=sorted({d.column for d in study.detectors if d.column}),
        taken=[name for m in models for name in (m.answers, *(m.samples or [])) if name],
    )


def read_slices(
    study: Study, settings: Mapping[str, DatasetSettings], *, quiet: bool = False
) -> tuple[Study, dict[tuple[str, str], Slice]]:
    """Return the study with what its files were found to hold, and the slices.

    `findings` lists what that is. Unless `quiet`, all that is guessed or ignored is logged.
    """
    data_dir, given = study.data_dir or os.environ.get("SECONDGUESS_DATA_DIR"), study
    tables: dict[str, Table] = {}
    surveys: dict[str, Survey] = {}
    for dataset in study.datasets:
        layout = _layout(study, dataset, settings[dataset.name], None)
        spec = selection.resolve(dataset, data_dir, layout)
        if spec.path and not spec.layout.claim_set:
            tables[dataset.name] = files.read_table(Path(spec.path), spec.layout)
            surveys[dataset.name] = Survey(tables[dataset.name], spec.layout)
    study = findings.surveyed(study, surveys)

    has_rows = reads_rows(study)
    slices: dict[tuple[str, str], Slice] = {}
    read: dict[tuple[str, str], list[Question]] = {}
    for before, dataset in zip(given.datasets, study.datasets, strict=True):
        own = settings[dataset.name] if dataset == before else dataset_settings(study, dataset)
        models, table = study.models_of(dataset), tables.get(dataset.name)
        is_asked = any(model.backend_name != "file" for model in models)
        done: dict[str, tuple[Slice, list[Question]]] = {}
        for model in models:
            layout = _layout(study, dataset, own, model)
            if (same := layout.model_dump_json()) not in done:
                layout = layout.model_copy(update={"row": has_rows})
                spec = selection.resolve(dataset, data_dir, layout)
                spec, questions = _read(spec, table, is_asked) if spec.path else (spec, [])
                done[same] = _slice(dataset, spec, questions, own.limit), questions
            slices[model.name, dataset.name], read[model.name, dataset.name] = done[same]
    study = findings.read(study, read)

    for before, dataset in zip(given.datasets, study.datasets, strict=True):
        if not quiet and dataset.name in surveys:
            models = study.models_of(dataset)
            specs = [slices[model.name, dataset.name].selection for model in models]
            notes = notices_of(surveys[dataset.name], before, specs, given.models_of(before))
            for model, spec in zip(models, specs, strict=True):
                count = slices[model.name, dataset.name].count
                notes += count_gaps(spec.layout, read[model.name, dataset.name][:count])
            if notes:
                log.warning(
                    "%s:%s", specs[0].path, "".join(f"\n  {n}" for n in dict.fromkeys(notes))
                )
    return study, slices


def _read(
    spec: SelectionSpec, table: Table | None, is_asked: bool
) -> tuple[SelectionSpec, list[Question]]:
    """Where no model is asked, images serve only the report, so the study can do without."""
    if table is None:
        return spec, selection.local_questions(spec)
    try:
        return spec, selection.select(spec, files.questions_of(table, spec.layout))
    except ImageError as error:
        if is_asked or spec.layout.columns.image:
            raise
        log.warning("%s No model needs the images, so all are left out.", error.fault)
    return _read(
        spec.model_copy(update={"layout": with_columns(spec.layout, image=False)}), table, True
    )


def _slice(
    dataset: Dataset, spec: SelectionSpec, questions: list[Question], limit: int | None
) -> Slice:
    found = _local_slice(spec, questions, limit) if spec.path else _hub_slice(dataset, spec, limit)
    if not spec.layout.row:
        return found
    plain = spec.model_copy(update={"layout": spec.layout.model_copy(update={"row": False})})
    return replace(_slice(dataset, plain, questions, limit), with_rows=found)


def _local_slice(spec: SelectionSpec, questions: list[Question], limit: int | None) -> Slice:
    content, chosen = selection.content_of(questions, spec.layout), questions[:limit]
    _check_given(spec, chosen)
    asked = fmean(_length(question) for question in chosen)
    characters = asked, fmean(len(question.answer or "") for question in chosen)
    has_images = any(question.image for question in chosen)
    spec = spec.model_copy(update={"content": digest(content)})
    has_spans = bool(spec.layout.answers) and any(question.claims for question in questions)
    name = key(spec.builtin or "file", content)
    return Slice(name, spec, len(chosen), characters, has_images, has_spans)


def _length(question: Question) -> int:
    """Count the characters that a prompt holds of a question."""
    turns = [turn.text for turn in question.history] if question.history else []
    return sum(map(len, (question.text, question.context, *question.choices, *turns)))


def _hub_slice(dataset: Dataset, spec: SelectionSpec, limit: int | None) -> Slice:
    if not spec.hub:
        count = selection.hub_count(spec)
    elif spec.ids is not None:
        count = len(spec.ids) - spec.offset
    elif not (count := limit or 0):
        raise UserError(
            f"datasets: {dataset.name} is on the Hub, and its size is not known before the "
            "download. Give it a `limit`. One above its size does no harm."
        )
    if count <= 0:
        raise UserError(
            f"datasets: {dataset.name} has no questions left. Check `offset` and `ids`."
        )
    name = key(spec.builtin or "hub", [spec.download, spec.ids, spec.offset])
    if spec.hub and spec.ids is None:
        spec = spec.model_copy(update={"rows": spec.offset + count})
    return Slice(name, spec, min(count, limit or count), has_images=bool(dataset.columns.image))


def _check_given(spec: SelectionSpec, questions: list[Question]) -> None:
    layout = spec.layout
    filled = {
        layout.answers: any(question.answer for question in questions),
        ", ".join(layout.samples or []): any(question.samples for question in questions),
        layout.correct or layout.wrong: any(q.quality is not None for q in questions),
        layout.logprobs: layout.logprobs and any(map(has_logprobs, questions)),
    }
    for index, name in enumerate(layout.scores):
        filled[name] = not all(isnan(question.scores[index].value) for question in questions)
    for column, has_values in filled.items():
        if column and not has_values:
            raise UserError(
                f"{spec.path}: the column `{column}` is empty in every chosen row. Fill it, or "
                "take it out of the study."
            )
