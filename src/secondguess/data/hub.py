"""Download questions from the Hugging Face Hub. Streaming spares the splits that are not needed."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from secondguess.config.specs import HubSpec, Layout, SelectionSpec
from secondguess.data import image_cells
from secondguess.data.builtin import BENCHMARKS, Benchmark
from secondguess.data.claim_sets import SETS, ClaimSet
from secondguess.data.columns import RowReader
from secondguess.data.files import Found, questions_in
from secondguess.data.formats import numbered_rows
from secondguess.errors import UserError, first_line
from secondguess.records import Question
from secondguess.storage.images import Images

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


def _hub_of(dataset: Benchmark | ClaimSet) -> HubSpec:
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

    hub = spec.hub or _hub_of((BENCHMARKS | SETS)[str(spec.builtin)])
    with _downloading(hub.repository, _OWN_REMEDY if spec.hub else _BUILT_IN_REMEDY):
        HfApi().dataset_info(hub.repository, revision=hub.revision, timeout=20)


def _whole(dataset: Benchmark | ClaimSet) -> tuple[list[dict[str, Any]], dict[str, str]]:
    with _downloading(dataset.title, _BUILT_IN_REMEDY):
        stream, record = _stream(_hub_of(dataset))
        rows = list(stream)
    if len(rows) != dataset.rows:
        raise UserError(
            f"{dataset.title} has {len(rows)} rows, and the benchmark has {dataset.rows}. Give a "
            "copy of the original with `path`."
        )
    return rows, record


def download_benchmark(
    benchmark: Benchmark, context: bool = False
) -> tuple[list[Question], dict[str, str]]:
    rows, record = _whole(benchmark)
    return [benchmark.question_of(*row, context) for row in enumerate(rows)], record


def download_claim_set(chosen: ClaimSet) -> tuple[list[Question], dict[str, str]]:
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


def _with_images(found: Iterable[Found], reader: RowReader) -> Iterator[Question]:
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
            yield replace(question, image=path)
            continue
        if row and image_cells.is_image(row[0]) and not warned:
            log.warning("%s names an image and does not hold it. It is asked without.", place)
            warned = True
        yield question


def download_dataset(
    hub: HubSpec, layout: Layout, count: int | None
) -> tuple[list[Question], dict[str, str]]:
    """Return the first `count` questions. Rows without a reference are skipped if one is needed."""
    reader, wanted = RowReader(layout), layout.columns.references != []
    with _downloading(hub.repository, _OWN_REMEDY):
        stream, record = _stream(hub)
        first = next(stream, {})
        reader.check_columns(record["title"], [*first], [*first.items()])
        if wanted and not reader.has_references([*first.items()]):
            raise UserError(
                f"{record['title']} has no `answer` column. Its columns are: {', '.join(first)}. "
                "Name one in the dataset's `columns: {references: NAME}`, or write `[]` there."
            )
        rows = numbered_rows("row", chain([first], stream), start=0)
        found = questions_in(record["title"], rows, reader)
        kept = (row for row in found if row[1].references or not wanted)
        questions = [*_with_images(islice(kept, count), reader)]
    if not questions:
        raise UserError(f"{record['title']} has no row with a reference. Choose another `split`.")
    if layout.columns.image and not any(question.image for question in questions):
        raise UserError(
            f"{record['title']} has no image in any chosen row. Its columns are: "
            f"{', '.join(first)}. Name one in the dataset's `columns: {{image: NAME}}`, or write "
            "`false` there."
        )
    return questions, record
