"""Run small studies on real models of several kinds, and note each in benchmarks/models.csv.

    python benchmarks/models.py --trivia FILE --vqa FILE IMAGES --folder WORK [RUN ...]

FILE of --trivia has TriviaQA's questions. That of --vqa has a line of JSON for each of easy-VQA's:
[question, answer, number of the image], and IMAGES has the files NUMBER.png.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from secondguess.storage import store

TABLE = Path(__file__).with_suffix(".csv")
SMOL3 = {"name": "HuggingFaceTB/SmolLM3-3B", "dtype": "float32"}
SAMPLED = ["length", "msp", "ppl", "ppl-aic", "eigenscore", "lexical-similarity"]
# Worked examples hold no reasoning, and would teach a model to skip its own.
REASONED = {"limit": 32, "prompt": {"examples": 0}, "sampling": {"samples": 0}}
WITH_REASONING = {"name": "msp with reasoning", "method": "msp", "reasoning": True}
RUNS: dict[str, dict[str, Any]] = {
    "flan-t5": {"models": ["google/flan-t5-base"], "limit": 200, "detectors": SAMPLED},
    "thinking-off": REASONED | {"models": [SMOL3 | {"thinking": False}], "detectors": ["msp"]},
    "thinking-on": REASONED
    | {"models": [SMOL3 | {"thinking": True, "max_thinking_tokens": 96}]}
    | {"detectors": ["msp", WITH_REASONING]},
    "images": {
        "models": [
            {"name": "HuggingFaceTB/SmolVLM-256M-Instruct"}
            | {"processor_kwargs": {"do_image_splitting": False}}
        ],
        "datasets": ["vqa.csv"],
        "limit": 300,
        "shard_size": 50,
        "prompt": {"template": "{question} Answer with one word."},
        "sampling": {"samples": 5, "max_new_tokens": 6},
        "detectors": SAMPLED,
    },
}


def write_vqa(file: Path, images: Path, folder: Path) -> None:
    rows = pd.DataFrame(map(json.loads, file.read_text().splitlines()))
    rows.columns = ["question", "answer", "image"]
    rows["image"] = [images.resolve() / f"{number}.png" for number in rows["image"]]
    rows.to_csv(folder / "vqa.csv", index=False)


def summary(name: str, results: Path) -> pd.DataFrame:
    stats = store.read_frame(results / "answer_stats.parquet")
    provenance = store.read_json(results / "provenance.json")
    [(model, ran)] = provenance["models"].items()
    metrics = store.read_frame(results / "metrics.csv").query("metric == 'auroc'")
    return metrics[["detector", "value", "low", "high"]].assign(
        run=name,
        model=model,
        decoders=" ".join(ran["decoders"]),
        questions=len(stats),
        right=(~store.read_frame(results / "labels.parquet")["wrong"]).sum(),
        empty=(stats["status"] == "empty").sum(),
        tokens=stats["greedy_tokens"].mean().round(1),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="*", default=[*RUNS])
    parser.add_argument("--trivia", type=Path, required=True)
    parser.add_argument("--vqa", type=Path, nargs=2, required=True)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--cores", default="all")
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    write_vqa(*options.vqa, options.folder)
    trivia = {"name": "triviaqa", "path": str(options.trivia.resolve())}
    for name in options.runs:
        study = {"name": name, "datasets": [trivia], "labels": ["contains"], "unanswered": "wrong"}
        (options.folder / f"{name}.yaml").write_text(yaml.safe_dump(study | RUNS[name]))
        command = [sys.executable, "-m", "secondguess", "run", f"{name}.yaml"]
        subprocess.run([*command, "--cores", options.cores], cwd=options.folder, check=True)
        found = summary(name, options.folder / "results" / name)
        others = [pd.read_csv(TABLE).query("run != @name")] if TABLE.exists() else []
        pd.concat([*others, found]).to_csv(TABLE, index=False)


if __name__ == "__main__":
    main()
