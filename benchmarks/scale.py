"""How evaluation, planning and a whole run grow with the questions. It writes benchmarks/scale.csv.

The scores are synthetic, and the model is a tiny random one, so that only our own work counts.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from secondguess.detectors.registry import METHODS
from secondguess.storage import store

ROOT = Path(__file__).parents[1]
Row = tuple[str, float, float]  # what, seconds, and the largest process's peak in GB


def snakemake(folder: Path, study: dict[str, Any], *words: str) -> tuple[float, float]:
    (folder / "study.json").write_text(json.dumps({"name": "scale"} | study))
    command = [sys.executable, "-m", "snakemake", *words, "--snakefile", str(ROOT / "Snakefile")]
    command += ["--configfile", "study.json", "--cores", "all", "--quiet", "all"]
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_maxrss / 1e6


def questions(path: Path, count: int) -> str:
    words = np.random.default_rng([*path.name.encode()]).integers(40, size=(count, 6))
    rows = ({"question": " ".join(f"w{n}" for n in row), "answer": "w1"} for row in words)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path.name


def evaluation(folder: Path, count: int) -> Iterator[Row]:
    random, names = (
        np.random.default_rng(0),
        [n for n, m in METHODS.items() if m.in_papers and "relative" not in n][:40],
    )
    wrong, results = random.random(count) < 0.5, folder / "results/scale"
    place = pd.DataFrame({"model": "a/b", "dataset": "nq", "id": np.arange(count).astype(str)})
    scores = (
        place.assign(detector=name, score=wrong + random.normal(size=count)) for name in names
    )
    store.write_frame(results / "scores.parquet", pd.concat(scores))
    labels = place.assign(label="rouge", quality=1.0 - wrong, wrong=wrong)
    store.write_frame(results / "labels.parquet", labels)
    stats = place.assign(truncated=False, greedy_tokens=4, answer_words=2, reference_words=2)
    store.write_frame(results / "answer_stats.parquet", stats)
    costs = pd.DataFrame({"model": "a/b", "dataset": "nq", "detector": names})
    store.write_frame(results / "costs.csv", costs.assign(decoded_tokens=4, helper_inputs=0))
    study = {"models": ["a/b"], "datasets": ["nq"], "detectors": names, "labels": ["rouge"]}
    targets = [
        str(results.relative_to(folder) / name) for name in ("metrics.csv", "thresholds.csv")
    ]
    rules = ["--allowed-rules", "compute_auroc", "find_thresholds"]
    yield (
        f"Evaluating {count:,} questions with 40 detectors",
        *snakemake(folder, study, *targets, *rules),
    )


def planning(folder: Path, count: int) -> Iterator[Row]:
    study = {
        "models": [f"owner/model-{number}" for number in range(10)],
        "datasets": [questions(folder / f"set{number}.jsonl", count // 10) for number in range(10)],
    }
    yield (
        f"Planning 10 models, 10 datasets and {count // 10:,} questions each",
        *snakemake(folder, study, "-n"),
    )


def growth(folder: Path, most: int) -> Iterator[Row]:
    sys.path.insert(0, str(ROOT / "tests/support"))
    import tiny

    tiny.language_model("llama").save_pretrained(folder / "lm")
    tiny.word_tokenizer([f"w{i}" for i in range(44)]).save_pretrained(folder / "lm")
    for count in (most // 100, most // 10):
        (own := folder / str(count)).mkdir()
        study = {"models": [str(folder / "lm")], "datasets": [questions(own / "q.jsonl", count)]}
        study |= {"detectors": ["msp", "aic", "energy-aic"], "labels": ["rouge"], "shard_size": 500}
        study |= {"prompt": {"examples": 0}, "sampling": {"max_new_tokens": 4}}
        words = ["results/scale/metrics.csv", "--set-threads", "sample_answers=1"]
        yield f"From {count:,} questions to their metrics", *snakemake(own, study, *words)


def main() -> None:
    parts = {part.__name__: part for part in (evaluation, planning, growth)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"only print some of {', '.join(parts)}")
    parser.add_argument("--questions", type=int, default=100_000, help="of the largest case")
    options, rows = parser.parse_args(), []
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            rows += parts[name](Path(folder), options.questions)
    found = pd.DataFrame(rows, columns=["what", "seconds", "peak_gb"]).round(2)
    print(found.to_string(index=False))
    if not options.parts:
        store.write_frame(ROOT / "benchmarks/scale.csv", found)


if __name__ == "__main__":
    main()
