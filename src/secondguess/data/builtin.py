"""The built-in datasets: the AIC paper's benchmarks, in its splits and order, and the demo."""

from dataclasses import dataclass
from pathlib import Path

from secondguess.errors import UserError, first_line
from secondguess.records import Question

DEMO_FILE = Path(__file__).with_name("demo.jsonl")


@dataclass(frozen=True)
class Benchmark:
    repository: str
    subset: str
    split: str
    rows: int  # so that planning needs no network
    references: str  # the column
    id_prefix: str  # before the row number


BENCHMARKS = {
    # FlashRAG lists NQ in another order than Google does, and the paper takes the first 1,000.
    "nq": Benchmark("RUC-NLPIR/FlashRAG_datasets", "nq", "test", 3610, "golden_answers", "test_"),
    "triviaqa": Benchmark(
        "RUC-NLPIR/FlashRAG_datasets", "triviaqa", "test", 11313, "golden_answers", "test_"
    ),
    "halueval": Benchmark("pminervini/HaluEval", "qa", "data", 10000, "right_answer", ""),
}
BUILT_IN = (*BENCHMARKS, "demo")


def local_copy(name: str, folder: Path) -> Path | None:
    """The file in `folder` that is called `nq.jsonl` or `nq_<anything>.jsonl`, or likewise CSV."""
    files = [file for file in folder.iterdir() if file.suffix.lower() in {".jsonl", ".csv", ".tsv"}]
    copies = sorted(file for file in files if file.stem.lower().partition("_")[0] == name)
    if len(copies) > 1:
        raise UserError(
            f"{folder} has several copies of {name}: {', '.join(file.name for file in copies)}. "
            f"Choose one with `{{name: {name}, path: ...}}`."
        )
    return copies[0] if copies else None


def download(benchmark: Benchmark) -> tuple[list[Question], str]:
    """The whole split and its revision. Streaming spares the other splits."""
    from datasets import load_dataset
    from huggingface_hub import HfApi

    try:
        revision = str(HfApi().dataset_info(benchmark.repository).sha)
        rows = list(
            load_dataset(
                benchmark.repository,
                benchmark.subset,
                split=benchmark.split,
                revision=revision,
                streaming=True,
            )
        )
    except Exception as error:  # three libraries' errors, all with the same remedy
        raise UserError(
            f"Could not download {benchmark.repository} ({benchmark.subset}): "
            f"{first_line(error)}\nRun on a machine that reaches the Hugging Face Hub, or "
            "set `data_dir` or SECONDGUESS_DATA_DIR to a folder of local copies."
        ) from None
    if len(rows) != benchmark.rows:
        raise UserError(
            f"{benchmark.repository} ({benchmark.subset}) has {len(rows)} rows, and the benchmark "
            f"has {benchmark.rows}. Give a copy of the original with `path`."
        )
    questions = []
    for number, row in enumerate(rows):
        given = row[benchmark.references]
        references = [text.strip() for text in ([given] if isinstance(given, str) else given)]
        identifier = f"{benchmark.id_prefix}{number}"
        questions.append(Question(identifier, row["question"].strip(), [*filter(None, references)]))
    return questions, revision
