"""Time a whole study against lm-polygraph's scoring. It writes benchmarks/study.csv.

Both get the same model, dtype, prompts, NLI model, samples and detectors. Ours is one command from
an empty folder to the report. lm-polygraph is too slow for as many questions: polygraph_study.py
scores the first few, and is charged its time for each of those, and none for starting.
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
    parser.add_argument("--count", type=int, default=400, help="questions for secondguess")
    parser.add_argument("--few", type=int, default=12, help="the first of them, for lm-polygraph")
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
        first = [*read_generations(plan.answer_runs[0].shards[:1], 0)][: options.few]
        task = {"model": MODEL, "dtype": ran["models"][MODEL]["dtypes"][0]}
        task |= {"nli": plan.study.helpers.nli, "sampling": plan.study.sampling.model_dump()}
        task |= {"questions": [[found.question, found.prompt.tolist()] for found in first]}
        Path("task.json").write_text(json.dumps(task))
        subprocess.run([python, HERE / "polygraph_study.py", "task.json", "time.json"], check=True)
        theirs = json.loads(Path("time.json").read_bytes())
    rows = [("lm-polygraph", len(first), theirs), ("secondguess", options.count, ours)]
    table = pd.DataFrame(rows, columns=["tool", "questions", "seconds"]).round(1)
    store.write_frame(HERE / "study.csv", table)
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
