"""What fewer samples cost in AUROC, on the small study's answers. It writes adaptive.csv.

The answers and their clusters are computed first unless results/work has them. Adaptive sampling is
replayed on the stored trees, which tests/unit/backends/test_adaptive.py shows to give the same
samples and decoded tokens.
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

from secondguess.config.specs import Labelled
from secondguess.detectors.catalog import find
from secondguess.detectors.supervised.stage import Rows, read_rows
from secondguess.evaluation.bootstrap import Bootstrap, Estimate, mean
from secondguess.pipeline.planner import plan_study
from secondguess.records import Floats, Generation
from secondguess.storage import store

HERE = Path(__file__).parent
DETECTORS = ("aic", "energy-aic", "se")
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
    study = STUDY | {"name": "adaptive", "detectors": ["se"], "labels": ["rouge"]}
    plan = plan_study(study)
    found = [
        Labelled(
            dataset=run.dataset,
            stored=scores["se"].stored,
            samples=run.samples,
            label="rouge",
            quality=plan.qualities[run]["rouge"],
        )
        for run, scores in plan.scores.items()
    ]
    (file := Path("results/work/adaptive.yaml")).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(yaml.safe_dump(study))
    if not all(Path(path).exists() for one in found for path in (*one.stored.files, one.quality)):
        command = [
            sys.executable,
            "-m",
            "snakemake",
            "results/adaptive/scores.parquet",
            "results/adaptive/labels.parquet",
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


def main() -> None:
    found: dict[tuple[str, str], list[Estimate]] = defaultdict(list)
    tokens: dict[str, list[int]] = defaultdict(list)
    for model, source in places():
        rows, place = read_rows(source), (model, source.dataset)
        for rule, cut in RULES.items():
            items = [(cut(whole), signals) for whole, signals in rows.items]
            tokens[rule] += [g.decoded_tokens - g.first_samples(0).decoded_tokens for g, _ in items]
            for name in DETECTORS:
                score = find(name).bind({})
                found[rule, name] += aurocs(*place, rows, np.array([score(*i) for i in items]))

    means = {name: mean(estimates) for name, estimates in found.items()}
    table = pd.DataFrame(
        {"rule": rule, "detector": name, "tokens": np.mean(tokens[rule])}
        | {"auroc": means[rule, name].value}
        | (means[rule, name] - means["nine samples", name]).columns("change")
        for rule in RULES
        for name in DETECTORS
    ).round(4)
    store.write_frame(HERE / "adaptive.csv", table)
    print(table.to_string(index=False))


if __name__ == "__main__":
    main()
