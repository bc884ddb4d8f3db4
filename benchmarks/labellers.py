"""Measure each labeller's agreement with people, and write benchmarks/labellers.csv.

    .venv/bin/python benchmarks/labellers.py FOLDER

docs/labels.md says which files FOLDER holds. Defaults are chosen on `development`. `test` is only
ever measured at those defaults, so that nothing is tuned on it.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from secondguess.config import Helpers
from secondguess.config.specs import LabelSpec, ModelSpec
from secondguess.data.builtin import local_copy
from secondguess.data.files import read_questions
from secondguess.labels.registry import LABELLERS
from secondguess.labels.stage import Judge, load_judge
from secondguess.models.hub import download
from secondguess.records import Bools, Floats, Question
from secondguess.storage import store

OUTPUT = Path(__file__).with_suffix(".csv")
DEVELOPMENT_QUESTIONS = 700
SYSTEMS = ("fid", "gpt35", "chatgpt")
THRESHOLDS = np.arange(1, 10) / 10
RESAMPLES = 2000
AUTOMATIC = [name for name in LABELLERS if name != "given"]


@dataclass(frozen=True)
class Judged:
    question: Question
    answer: str
    right: bool  # by the people who labelled the dataset


def _benchmark(name: str, folder: Path) -> list[Question]:
    return read_questions(local_copy(name, folder) or folder / f"{name}.jsonl")


def development(folder: Path, questions: int = DEVELOPMENT_QUESTIONS) -> list[Judged]:
    """EVOUNA, without the TriviaQA questions that the committed studies report."""
    reported = {question.text for question in _benchmark("triviaqa", folder)}
    rows = pd.read_json(folder / "evouna_triviaqa.jsonl", lines=True, dtype=False)
    rows = rows[~rows["improper"] & ~rows["question"].isin(reported)][:questions]
    return [
        Judged(
            Question(str(number), row["question"], row["golden_answer"].split("/")),
            row[f"answer_{system}"].strip(),
            row[f"judge_{system}"],
        )
        for number, row in rows.iterrows()
        for system in SYSTEMS
    ]


def test(folder: Path) -> list[Judged]:
    """NQ301, with NQ's own references."""
    asked = {question.text: question for question in _benchmark("nq", folder)}
    rows = pd.read_json(folder / "nq301_human.jsonl", lines=True, dtype=False)
    return [
        Judged(asked[row["Question"]], row["Model answer"].strip(), row["Acceptable?"] == "Yes")
        for _, row in rows.iterrows()
    ]


def judge_of(name: str) -> Judge:
    if not LABELLERS[name].role:
        return load_judge(LabelSpec(method=name), "")
    source = LABELLERS[name].model
    model = ModelSpec(source=source or Helpers().embedding, dtype="auto" if source else "float32")
    return load_judge(LabelSpec(method=name, model=model), download(model)["revision"])


def kappa(people: Bools, labels: Bools, weights: Floats) -> Floats:
    """Cohen's, for each row of `weights` (resamples, answers)."""
    shares = weights / weights.sum(-1, keepdims=True)
    first, second = shares @ people, shares @ labels
    chance = first * second + (1 - first) * (1 - second)
    return (shares @ (people == labels) - chance) / (1 - chance)


def agreement(judged: list[Judged], labels: Bools) -> dict[str, float]:
    """The interval resamples questions, since several answers share each."""
    people = np.array([row.right for row in judged])
    groups, ids = pd.factorize(np.array([row.question.id for row in judged]))
    draws = np.random.default_rng(0).multinomial(len(ids), [1 / len(ids)] * len(ids), RESAMPLES)
    low, high = np.quantile(kappa(people, labels, draws[:, groups]), [0.025, 0.975])
    return {
        "kappa": float(kappa(people, labels, np.ones(len(people)))),
        "low": low,
        "high": high,
        "accepted": labels.mean(),
        "people_accepted": people.mean(),
        "n": len(people),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--labels", nargs="+", choices=AUTOMATIC, default=AUTOMATIC)
    parser.add_argument("--only", choices=["development", "test"])
    parser.add_argument(
        "--questions", type=int, default=DEVELOPMENT_QUESTIONS, help="how many to develop on"
    )
    options = parser.parse_args()
    splits = {
        "development": development(options.folder, options.questions),
        "test": test(options.folder),
    }
    for name in options.labels:
        judge = judge_of(name)
        for split in [options.only] if options.only else splits:
            judged, default = splits[split], LABELLERS[name].threshold
            found = np.array([*judge([j.answer for j in judged], [j.question for j in judged])])
            cuts = sorted({default, *THRESHOLDS}) if split == "development" else [default]
            cuts = cuts if len({*found}) > 2 else [default]
            place = {"label": name, "split": split}
            rows = pd.DataFrame(
                place | {"threshold": cut} | agreement(judged, found >= cut) for cut in cuts
            ).round(4)
            print(rows.to_string(index=False), flush=True)
            if OUTPUT.exists():  # a part can be measured again by itself
                others = store.read_frame(OUTPUT).query("label != @name or split != @split")
                rows = pd.concat([others, rows])
            store.write_frame(OUTPUT, rows.sort_values(["split", "label", "threshold"]))


if __name__ == "__main__":
    main()
