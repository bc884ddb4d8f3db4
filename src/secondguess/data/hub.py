"""Download questions from the Hugging Face Hub. Streaming spares the splits that are not needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

from secondguess.config.specs import HubSpec, Layout, SelectionSpec
from secondguess.data.builtin import BENCHMARKS, Benchmark
from secondguess.data.claim_sets import SETS, ClaimSet
from secondguess.data.columns import RowReader
from secondguess.data.files import questions_in
from secondguess.data.formats import numbered_rows
from secondguess.errors import UserError, first_line
from secondguess.records import Question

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
    return iter(splits[split]), {"revision": revision, "title": title}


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
        found = (question for _, question in questions_in(record["title"], rows, reader))
        questions = list(islice((q for q in found if q.references or not wanted), count))
    if not questions:
        raise UserError(f"{record['title']} has no row with a reference. Choose another `split`.")
    return questions, record
