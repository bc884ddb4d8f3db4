"""Compare the variants of `reread` and `stack` on the development questions.

It writes benchmarks/reread.csv, which lists every variant that was tried. The answers and their
signals are computed first, unless results/work has them.
"""

import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from secondguess.config.specs import DetectorSpec, Labelled
from secondguess.detectors.probability import msp
from secondguess.detectors.reread import reread_terms
from secondguess.detectors.supervised.fitting import Estimator
from secondguess.detectors.supervised.stage import Rows, read_rows
from secondguess.detectors.trained import Example
from secondguess.evaluation.bootstrap import Bootstrap, Estimate, mean
from secondguess.pipeline.planner import plan_study
from secondguess.records import Floats, Generation
from secondguess.signals.rereading import Rereading
from secondguess.storage import store

STUDY = Path("config/development-reread.yaml")
RESULTS = Path("results/development-reread")


def without_end(found: Generation, again: Rereading) -> float:
    plain = (again.entropy - again.logprobs)[: -1 if found.greedy.stop_token is not None else None]
    return float(msp(found) + found.steps.entropy[:-1].sum() + plain.sum())


def by_token(found: Generation, again: Rereading) -> float:
    return float(reread_terms(found, again).sum() / len(again.logprobs))


def weighted(*weights: int) -> Callable[[Generation, Rereading], float]:
    return lambda found, again: float(reread_terms(found, again) @ np.array(weights))


UNTRAINED: dict[str, Callable[[Generation, Rereading], float]] = {
    "`msp`": lambda found, _: msp(found),
    "`reread`": weighted(1, 1, 1, 1),
    "its own prompt alone": weighted(1, 1, 0, 0),
    "the plain prompt alone": weighted(0, 0, 1, 1),
    "without the entropies": weighted(1, 0, 1, 0),
    "without the closing step": without_end,
    "divided by the length": by_token,
}


def as_one_score(example: Example) -> Example:
    terms = np.exp(example.scores) - 0.1
    return replace(example, scores=(float(np.log(0.1 + terms.sum())),))


# Each has the options of `stack-greedy`, and a change to its examples.
TRAINED: dict[str, tuple[dict[str, bool], Callable[[Example], Example]]] = {
    "`stack-greedy`": ({}, lambda example: example),
    "without the probe": ({"probe": False}, lambda example: example),
    "with `reread` as its one score": ({}, as_one_score),
}


def runs() -> Iterator[tuple[str, str, Rows]]:
    """Yield each model and dataset with its answers, which the first label judges."""
    plan = plan_study(yaml.safe_load(STUDY.read_bytes()))
    inputs = [file for scores in plan.scores.values() for file in scores["reread"].stored.files]
    if not all(Path(file).exists() for file in (*inputs, RESULTS / "labels.parquet")):
        targets = (str(RESULTS / f"{name}.parquet") for name in ("scores", "labels"))
        command = [sys.executable, "-m", "snakemake", *targets, "--configfile", str(STUDY)]
        subprocess.run([*command, "--cores", "all"], check=True)
    for run, scores in plan.scores.items():
        stored, quality = scores["reread"].stored, plan.qualities[run]["rouge"]
        source = Labelled(dataset=run.dataset, stored=stored, samples=0, label="", quality=quality)
        yield run.model, run.dataset, read_rows(source)


def trained_scores(parts: list[Rows]) -> Iterator[tuple[str, list[Floats]]]:
    """Cross-fit on several datasets at once, since each alone has too few right answers."""
    rows = Rows(
        [item for part in parts for item in part.items],
        [id_ for part in parts for id_ in part.ids],
        [text for part in parts for text in part.texts],
        [context for part in parts for context in part.contexts],
        np.concatenate([part.quality for part in parts]),
        parts[0].threshold,
    )
    for name, (options, change) in TRAINED.items():
        estimator = Estimator(DetectorSpec(method="stack-greedy", options=options))
        examples = [example and change(example) for example in rows.examples(estimator)]
        scores = estimator.cross_fit(rows.training_set(examples), examples, rows.questions)
        yield name, np.split(scores, np.cumsum([len(part.ids) for part in parts])[:-1])


def main() -> None:
    settings: dict[str, dict[tuple[str, str], Rows]] = defaultdict(dict)
    for model, dataset, rows in runs():
        shown = "no examples" if "without examples" in dataset else "four examples"
        settings[f"{model.split('-')[1]}, {shown}"][model, dataset] = rows
    labels, table = store.read_frame(RESULTS / "labels.parquet"), []
    for setting, pairs in settings.items():
        parts = [*pairs.values()]
        scores = {
            name: [np.array([score(g, s["rereading"]) for g, s in part.items]) for part in parts]
            for name, score in UNTRAINED.items()
        } | dict(trained_scores(parts))
        found: dict[str, list[Estimate]] = defaultdict(list)
        for index, ((model, dataset), rows) in enumerate(pairs.items()):
            own = labels[(labels["model"] == model) & (labels["dataset"] == dataset)]
            wrong = own.pivot(index="id", columns="label", values="wrong").loc[rows.ids]
            bootstrap = Bootstrap(len(wrong), 0, dataset)
            for name, values in scores.items():
                found[name] += [
                    bootstrap.auroc(wrong[x].to_numpy(bool), values[index]) for x in wrong
                ]
        means = {name: mean(estimates) for name, estimates in found.items()}
        count = sum(len(part.ids) for part in parts)
        for name, auroc in means.items():
            row = {"setting": setting, "questions": count, "variant": name, "auroc": auroc.value}
            for baseline in ("msp", "reread"):
                row |= (auroc - means[f"`{baseline}`"]).prefixed_columns(f"over_{baseline}")
            table.append(row)
    store.write_frame(Path(__file__).with_suffix(".csv"), frame := pd.DataFrame(table).round(4))
    print(frame.to_string(index=False))


if __name__ == "__main__":
    main()
