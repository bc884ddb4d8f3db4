"""What fewer samples and fewer labels cost, on the small study's answers.

It writes benchmarks/adaptive.csv and stack.csv. The answers, clusters and states are computed first
unless results/work has them. Adaptive sampling is replayed on the stored trees, which
tests/unit/backends/test_adaptive.py shows to give the same samples and decoded tokens.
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
from secondguess.detectors.catalog import find
from secondguess.detectors.supervised.fitting import Estimator
from secondguess.detectors.supervised.stage import Rows, read_rows
from secondguess.evaluation.bootstrap import Bootstrap, Estimate, mean
from secondguess.evaluation.folds import FOLDS
from secondguess.pipeline.planner import plan_study
from secondguess.records import Floats, Generation
from secondguess.storage import store

HERE = Path(__file__).parent
SAMPLED, TRAINED = ("aic", "energy-aic", "se"), ("probe", "stack-greedy", "stack")
STUDY = yaml.safe_load(Path("config/small.yaml").read_bytes()) | {"sweeps": {}}
LABELS = store.read_frame("results/small/labels.parquet")


def stopped(most: int) -> Callable[[Generation], Generation]:
    def cut(found: Generation) -> Generation:
        count = int(np.argmax([*(found.samples > most), True]))
        return replace(found.first_samples(count), spared=len(found.samples) - count)

    return cut


RULES = {
    "nine samples": lambda found: found,
    "three samples": lambda found: found.first_samples(3),
    **{f"`adaptive: {most}`": stopped(most) for most in (2, 3, 4)},
}


def places() -> Iterator[tuple[str, Labelled]]:
    study = STUDY | {"name": "savings", "detectors": ["se", "probe"], "labels": ["rouge"]}
    plan = plan_study(study)
    found = [
        Labelled(
            dataset=run.dataset,
            stored=scores["se"].stored.model_copy(
                update={"signals": scores["se"].stored.signals | scores["probe"].stored.signals}
            ),
            samples=run.samples,
            label="rouge",
            quality=plan.qualities[run]["rouge"],
        )
        for run, scores in plan.scores.items()
    ]
    (file := Path("results/work/savings.yaml")).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(yaml.safe_dump(study))
    if not all(Path(path).exists() for one in found for path in (*one.stored.files, one.quality)):
        command = [
            sys.executable,
            "-m",
            "snakemake",
            "results/savings/scores.parquet",
            "--configfile",
            str(file),
        ]
        subprocess.run([*command, "--cores", "all"], check=True)
    return zip((run.model for run in plan.answer_runs), found, strict=True)


def aurocs(model: str, dataset: str, rows: Rows, scores: Floats) -> list[Estimate]:
    """Under each of the committed labels."""
    own = LABELS[(LABELS["model"] == model) & (LABELS["dataset"] == dataset)]
    wrong = own.pivot(index="id", columns="label", values="wrong").loc[rows.ids]
    bootstrap = Bootstrap(len(wrong), 0, dataset)
    return [bootstrap.auroc(wrong[label].to_numpy(bool), scores) for label in wrong]


def with_fewer_labels(rows: Rows, name: str, step: int) -> Floats:
    """Each fold learns from every `step`-th right and wrong answer of the others."""
    estimator, scores = Estimator(DetectorSpec(method=name, options={})), np.empty(len(rows.ids))
    training = rows.training_set(examples := rows.examples(estimator))
    for fold in range(FOLDS):
        others = training.take(training.questions % FOLDS != fold)
        weights = estimator.fit(others.take(next(others.folds(step))))
        held = np.flatnonzero(rows.questions % FOLDS == fold)
        scores[held] = estimator.predict(weights, [examples[index] for index in held])
    return scores


def main() -> None:
    found: dict[object, list[Estimate]] = defaultdict(list)
    tokens: dict[str, list[int]] = defaultdict(list)
    committed = store.read_frame("results/small/scores.parquet").set_index("id")
    for model, source in places():
        rows, place = read_rows(source), (model, source.dataset)
        for rule, cut in RULES.items():
            items = [(cut(whole), signals) for whole, signals in rows.items]
            tokens[rule] += [g.decoded_tokens - g.first_samples(0).decoded_tokens for g, _ in items]
            for name in SAMPLED:
                score = find(name).bind({})
                found[rule, name] += aurocs(*place, rows, np.array([score(*i) for i in items]))
        for name in TRAINED:
            for step in (4, 2, 1):
                found[name, step] += aurocs(*place, rows, with_fewer_labels(rows, name, step))
        own = committed[(committed["model"] == model) & (committed["dataset"] == source.dataset)]
        for name, scores in own[~own["detector"].isin(TRAINED)].groupby("detector")["score"]:
            found[name] += aurocs(*place, rows, scores[rows.ids].to_numpy())

    means = {name: mean(estimates) for name, estimates in found.items()}
    adaptive = [
        {"rule": rule, "detector": name, "tokens": np.mean(tokens[rule])}
        | {"auroc": means[rule, name].value}
        | (means[rule, name] - means["nine samples", name]).columns("change")
        for rule in RULES
        for name in SAMPLED
    ]
    best = max((name for name in means if isinstance(name, str)), key=lambda n: means[n].value)
    stack = [
        {"detector": name, "labels": len(rows.ids) * (FOLDS - 1) // FOLDS // step}
        | {"auroc": means[name, step].value, "baseline": baseline}
        | (means[name, step] - means[baseline]).columns("gain")
        for name in TRAINED
        for step in (4, 2, 1)
        for baseline in dict.fromkeys(["msp", best])
    ]
    for name, table in (("adaptive", adaptive), ("stack", stack)):
        store.write_frame(HERE / f"{name}.csv", frame := pd.DataFrame(table).round(4))
        print(frame.to_string(index=False))


if __name__ == "__main__":
    main()
