"""Time a whole study against lm-polygraph's scoring. It writes benchmarks/study.csv.

Both get the same questions, model, dtype, prompts, NLI model, samples and detectors. Ours is one
command from an empty folder to the report. polygraph_study.py is charged no time for starting.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import pandas as pd

from secondguess.pipeline.planner import plan_study
from secondguess.storage import store
from secondguess.storage.shards import read_generations

HERE = Path(__file__).resolve().parent
MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", type=Path, help="of the environment that has lm-polygraph")
    parser.add_argument("questions", type=Path)
    parser.add_argument("--count", type=int, default=100, help="questions")
    parser.add_argument("--out", type=Path, default=HERE / "study.csv")
    options = parser.parse_args()
    python = str(options.python.absolute())
    study: dict[str, Any] = {
        "name": "timed",
        "models": [MODEL],
        "datasets": [{"name": "questions", "path": str(options.questions.resolve())}],
        "limit": options.count,
        "detectors": ["msp", "ppl", "lne", "eigenscore", "se", "ccp"],
        "labels": ["rouge"],
    }
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("study.json").write_text(json.dumps(study))
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "secondguess", "run", "study.json"], check=True)
        ours = time.perf_counter() - started

        plan, ran = plan_study(study), store.read_json("results/timed/provenance.json")
        print(ran["seconds_per_stage"])
        asked = [*read_generations(plan.answer_runs[0].shards, 0)]
        task = {"model": MODEL, "dtype": ran["models"][MODEL]["dtypes"][0]}
        task |= {"nli": plan.study.helpers.nli, "sampling": plan.study.sampling.model_dump()}
        task |= {"questions": [[found.question, found.prompt.tolist()] for found in asked]}
        Path("task.json").write_text(json.dumps(task))
        subprocess.run([python, HERE / "polygraph_study.py", "task.json", "time.json"], check=True)
        theirs = json.loads(Path("time.json").read_bytes())
    rows = [("lm-polygraph", len(asked), theirs), ("secondguess", len(asked), ours)]
    table = pd.DataFrame(rows, columns=["tool", "questions", "seconds"]).round(1)
    store.write_frame(options.out, table)
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
