"""Feed secondguess and lm-polygraph the same generations, and compare their ranks.

    python3 -m venv /tmp/polygraph && /tmp/polygraph/bin/pip install lm-polygraph==0.7.0
    .venv/bin/python benchmarks/polygraph.py /tmp/polygraph/bin/python

It needs `make tagger`, and writes benchmarks/polygraph.csv. lm-polygraph's half runs in its own
environment: see polygraph_replay.py.
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from secondguess.detectors.registry import METHODS
from secondguess.evaluation.folds import folds_of
from secondguess.models.toolkit import load_tagger
from secondguess.pipeline.planner import plan_study
from secondguess.records import Generation
from secondguess.storage import store
from secondguess.storage.shards import read_generations

HERE = Path(__file__).resolve().parent
AGREE = 0.99
STUDY: dict[str, Any] = {
    "name": "polygraph",
    "models": [{"name": "HuggingFaceTB/SmolLM2-135M-Instruct", "dtype": "float32"}],
    "datasets": [
        {"name": "demo", "limit": 60},
        {"name": "background", "source": "demo", "offset": 60, "limit": 20},
    ],
    "prompt": {"examples": 2},
    "sampling": {"samples": 5, "temperature": 0.7, "max_new_tokens": 10},
    "detectors": "all",
    "labels": "rouge",
}

_SIGN = "It has the opposite sign, so peaked distributions look uncertain. Matched, we negate it."
DIFFERENCES = {
    "renyi": _SIGN,
    "fisher-rao": _SIGN,
    "attention-score": "It sums over positions, which tracks length. Matched, we divide by it.",
    "semantic-density": "It asks NLI in one direction, and adds the answer as a reference.",
    "eigenscore": "For a sample that was cut off, it reads the state one token before the last.",
    "relative-mahalanobis": "It subtracts the distances' roots, and its ridge is the smallest that "
    "works. Ours is fixed.",
    "focus": "It normalises attention over all earlier tokens, not the keywords, may drop the "
    "answer's own token, and has no score without a keyword.",
    "p-true": "It has its own prompt, and does not normalise against the word False.",
    "verbalized": "It does not start the model's reply, and drops the instruction and examples. "
    "Ours is constant on this model, so there is no rank to compare.",
}


def exported(found: Generation) -> dict[str, Any]:
    def tokens(index: int) -> list[int]:
        answer = found.answers[index]
        return [*answer.tokens.tolist(), *([] if answer.truncated else [answer.stop_token])]

    return {
        "question": found.question,
        "prompt": found.prompt.tolist(),
        "greedy": tokens(0),
        "samples": [tokens(index) for index in found.scored_samples],
    }


def both_scores(python: str) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Ours by question and detector, and lm-polygraph's. Run it in an empty folder."""
    Path("study.json").write_text(json.dumps(STUDY))
    scores = "results/polygraph/scores.parquet"
    command = [sys.executable, "-m", "snakemake", scores, "-s", str(HERE.parent / "Snakefile")]
    subprocess.run([*command, "--configfile", "study.json", "-c", "all", "-q"], check=True)

    plan = plan_study(STUDY)
    scored, background = (
        [g for g in read_generations(run.shards, STUDY["sampling"]["samples"]) if g.greedy.text]
        for run in plan.answer_runs
    )
    fit = METHODS["focus"].fit
    idf = fit.train([[fit.feature(found) for found in background]])
    task = {
        "model": STUDY["models"][0]["name"],
        "helpers": plan.study.helpers.model_dump()
        | {"tagger": str(load_tagger("en_core_web_sm").path)},
        "scored": [*map(exported, scored)],
        "background": [*map(exported, background)],
        "folds": folds_of(found.question for found in scored).tolist(),
        "idf": idf.of(range(scored[0].vocabulary)).tolist(),
    }
    Path("task.json").write_text(json.dumps(task))
    subprocess.run([python, HERE / "polygraph_replay.py", "task.json", "theirs.json"], check=True)
    ours = store.read_frame(scores).query("dataset == 'demo'")
    wide = ours.pivot(index="id", columns="detector", values="score")
    return wide.loc[[found.id for found in scored]], json.loads(Path("theirs.json").read_bytes())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("python", type=Path, help="of the environment that has lm-polygraph")
    parser.add_argument("--folder", help="to work in and keep, in place of a temporary one")
    options = parser.parse_args()
    python = str(options.python.absolute())
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(options.folder or folder):
        ours, theirs = both_scores(python)

    rows = []
    for name, found in theirs.items():
        row = {"detector": name, "estimator": found["estimator"]}
        for setting in ("shipped", "matched"):
            # Rounded, so that their float32 noise breaks no tie that is exact in theory.
            pair = pd.DataFrame({"ours": ours[name].to_numpy(), "theirs": found[setting]}).dropna()
            row[setting] = pair.round(6).corr("spearman").iloc[0, 1]
        rows.append(row | {"n": len(pair), "difference": DIFFERENCES.get(name, "")})
    table = pd.DataFrame(rows).round(3)
    store.write_frame(HERE / "polygraph.csv", table)
    print(table.drop(columns="difference").to_string(index=False))
    unexplained = table[~(table["matched"] >= AGREE) & (table["difference"] == "")]["detector"]
    if len(unexplained):
        print(f"These differ for no stated reason: {', '.join(unexplained)}.")
    return int(len(unexplained) > 0)


if __name__ == "__main__":
    sys.exit(main())
