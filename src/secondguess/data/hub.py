"""Download questions from the Hugging Face Hub. Streaming spares the splits that are not needed."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from secondguess.config.specs import HubSpec, Layout, SelectionSpec
from secondguess.data import image_cells
from secondguess.data.builtin import BENCHMARKS, WITH_ANSWERS, Benchmark
from secondguess.data.claim_sets import ClaimSet
from secondguess.data.columns import Cells, Row, stem
from secondguess.data.files import (
    Found,
    questions_in,
    questions_of,
    reader_of,
    said,
    table_of,
    unnested,
    with_choices,
)
from secondguess.data.formats import numbered_rows
from secondguess.data.ragtruth import HUB_ROWS, Part
from secondguess.data.rows import RowReader, row_text
from secondguess.data.survey import Survey, with_columns
from secondguess.errors import UserError, first_line
from secondguess.records import Question
from secondguess.storage.images import Images
from secondguess.tasks.registry import TASKS

log = logging.getLogger(__name__)

_SPLITS = ("test", "validation", "dev")
_BUILT_IN_REMEDY = (
    "Run on a machine that reaches the Hugging Face Hub, or set `data_dir` or "
    "SECONDGUESS_DATA_DIR to a folder of local copies."
)
_OWN_REMEDY = (
    "Check `hub` and `subset`, and that this machine reaches the Hub. For a private or gated "
    "dataset, set HF_TOKEN."
)


@contextmanager
def _downloading(title: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # Three libraries raise their own errors, with the same remedy.
        raise UserError(f"Could not download {title}: {first_line(error)}\n{remedy}") from None


def _stream(hub: HubSpec) -> tuple[Iterator[dict[str, Any]], dict[str, str]]:
    """Return the rows, and a record of where they are from."""
    from datasets import load_dataset
    from huggingface_hub import HfApi

    revision = str(HfApi().dataset_info(hub.repository, revision=hub.revision).sha)
    splits = load_dataset(hub.repository, hub.subset, revision=revision, streaming=True)
    split = hub.split or next(name for name in (*_SPLITS, *splits) if name in splits)
    if split not in splits:
        raise UserError(
            f"{hub.repository} has no split '{split}'. Choose from: {', '.join(splits)}."
        )
    title = ", ".join(filter(None, [hub.repository, hub.subset, split]))
    rows = splits[split]
    if rows.features:  # An image is kept as its file is, and nothing else needs decoding.
        rows = rows.decode(False)
    return iter(rows), {"revision": revision, "title": title}


def _hub_of(dataset: Benchmark | ClaimSet | Part) -> HubSpec:
    """Return where a built-in dataset is on the Hub."""
    if isinstance(dataset, Benchmark):
        return HubSpec(repository=dataset.repository, subset=dataset.subset, split=dataset.split)
    if not dataset.hub:  # Planning allows this, since tables can be rebuilt without the dataset.
        raise UserError(
            f"{dataset.title} is not on the Hub. Put Factbench.jsonl, from the GitHub repository "
            "yuxiaw/Factcheck-GPT, in the folder that `data_dir` names."
        )
    return dataset.hub


def check_reachable(spec: SelectionSpec) -> None:
    from huggingface_hub import HfApi

    hub = spec.hub or _hub_of((BENCHMARKS | WITH_ANSWERS)[str(spec.builtin)])
    with _downloading(hub.repository, _OWN_REMEDY if spec.hub else _BUILT_IN_REMEDY):
        HfApi().dataset_info(hub.repository, revision=hub.revision, timeout=20)


def _whole(dataset: Benchmark | ClaimSet | Part) -> tuple[list[dict[str, Any]], dict[str, str]]:
    with _downloading(dataset.title, _BUILT_IN_REMEDY):
        stream, record = _stream(_hub_of(dataset))
        rows = list(stream)
    if len(rows) != (published := HUB_ROWS if isinstance(dataset, Part) else dataset.rows):
        raise UserError(
            f"{dataset.title} has {len(rows)} rows, and the benchmark has {published}. Give a "
            "copy of the original with `path`."
        )
    return rows, record


def download_benchmark(
    benchmark: Benchmark, context: bool = False, row: bool = False
) -> tuple[list[Question], dict[str, str]]:
    rows, record = _whole(benchmark)
    if not benchmark.references:
        layout = Layout(task=benchmark.wording.task, context=context, row=row)
        table = table_of(benchmark.title, [*numbered_rows("row", rows, start=0)], layout)
        return questions_of(table, layout), record
    questions = [benchmark.question_of(*numbered, context) for numbered in enumerate(rows)]
    if row:
        read = {
            "id",
            benchmark.question,
            benchmark.references,
            benchmark.context if context else "",
        }
        texts = (row_text([*cells.items()], {*filter(None, read)}) for cells in rows)
        questions = [replace(one, row=text) for one, text in zip(questions, texts, strict=True)]
    return questions, record


def download_claim_set(chosen: ClaimSet | Part) -> tuple[list[Question], dict[str, str]]:
    rows, record = _whole(chosen)
    return chosen.questions(chosen.title, numbered_rows("row", rows, start=0)), record


def _fetched(value: Any) -> Any:
    """Fill in an image that is a file of its own in the dataset's repository."""
    from datasets.utils.file_utils import xopen

    if (
        isinstance(value, dict)
        and value.keys() == {"bytes", "path"}
        and value["path"]
        and not value["bytes"]
    ):
        with xopen(value["path"], "rb") as file:
            return file.read()
    return value


def _with_images(found: Iterable[Found], reader: RowReader) -> Iterator[Found]:
    """Copy each question's image. Unless the study asks for them, only embedded ones count."""
    is_asked, warned = reader.layout.columns.image, False
    for place, question, cells in found:
        columns = reader.image_columns(name for name, _ in cells)
        own = (
            image_cells.filled([*map(_fetched, reader.images(cells, column))]) for column in columns
        )
        row = next(filter(None, own), [])
        if row and (is_asked or isinstance(row[0], bytes)):
            images = Images()  # one for each row, so that no image stays in memory
            images.copy(path := images.add(image_cells.original_of(place, row, None)))
            yield place, replace(question, image=path), _without(cells, columns)
            continue
        if row and image_cells.is_image(row[0]) and not warned:
            log.warning("%s names an image and does not hold it. It is asked without.", place)
            warned = True
        yield place, question, cells


def _without(cells: Cells, columns: list[str]) -> Cells:
    """Drop a row's images, which would fill the memory."""
    return [(name, value) for name, value in cells if stem(name) not in map(stem, columns)]


def _say_what_is_ignored(survey: Survey) -> None:
    """The prompt was settled before the columns were known, so the study has to name the task."""
    layout, source = survey.layout, survey.table.source
    if survey.choices and not TASKS[layout.task].has_choices:
        if layout.columns.references is None and not survey.keys_are_texts:
            raise UserError(
                f"{source} has options, and its references only name one of them. Give the dataset "
                "`task: multiple-choice`, or else `columns: {choices: []}`."
            )
        log.warning("%s has options, which only `task: multiple-choice` shows.", source)
    elif (task := survey.task()) and task != layout.task:
        log.warning("%s is read as %s. Its columns suggest `task: %s`.", source, layout.task, task)
    elif any(survey.passages) and not layout.context:
        log.warning("%s has passages, which only `task: grounded` shows.", source)
    if survey.messages and not layout.columns.messages:
        log.warning(
            "%s has conversations, which get our instruction and examples too. "
            "`columns: {messages: %s}` asks them as they are.",
            *(source, survey.messages),
        )
    for other in survey.other_references[:1]:
        log.warning(
            "%s: the references are `%s`, and not `%s`. `columns: {references: NAME}` chooses.",
            *(source, survey.column_of("references"), other),
        )


def download_dataset(
    hub: HubSpec, layout: Layout, count: int | None
) -> tuple[list[Question], dict[str, str]]:
    """Return the first `count` questions. Rows without a reference are skipped if one is needed."""
    wanted = layout.columns.references != []
    with _downloading(hub.repository, _OWN_REMEDY):
        stream, record = _stream(hub)
        first, title = next(stream, {}), record["title"]
        rows: Iterable[Row] = numbered_rows("row", chain([first], stream), start=0)
        table = table_of(title, [("row 0", [*first.items()])], with_columns(layout, only=None))
        reader = reader_of(table, layout)
        if wanted and not reader.read(table.rows[0][1], "references")[0]:
            raise UserError(
                f"{title} has no `answer` column. Its columns are: {', '.join(first)}. "
                "Name one in the dataset's `columns: {references: NAME}`, or write `[]` there."
            )
        _say_what_is_ignored(Survey(table, reader.layout))
        for nest in table.known.nests:
            rows = unnested(rows, nest)
        only = (layout.columns.only or {}).items()
        rows = (row for row in rows if all(said(row[1], name) == value for name, value in only))
        kept = (row for row in questions_in(title, rows, reader) if row[1].references or not wanted)
        found = with_choices([*_with_images(islice(kept, count), reader)], reader, table.notes)
    questions = [question for _, question, _ in found]
    for note in table.notes:
        log.warning("%s: %s", title, note)
    if not questions:
        raise UserError(f"{record['title']} has no row with a reference. Choose another `split`.")
    if layout.columns.image and not any(question.image for question in questions):
        raise UserError(
            f"{record['title']} has no image in any chosen row. Its columns are: "
            f"{', '.join(first)}. Name one in the dataset's `columns: {{image: NAME}}`, or write "
            "`false` there."
        )
    return questions, record
