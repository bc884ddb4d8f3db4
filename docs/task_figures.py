"""The tables of docs/findings.md from the committed studies of multiple choice, maths and votes."""

import pandas as pd
from measured import ROOT, signed_points, table

from secondguess.config.metadata import short_name
from secondguess.report.results import dataset_title, interval, percent
from secondguess.storage import store

_WAYS = {
    ("greedy", ""): "The greedy answer",
    ("sample", ""): "Any one sample",
    ("vote", ""): "Plain vote",
    ("best", ""): "Best possible pick",
}


def _frames(studies: str, file: str) -> pd.DataFrame:
    return pd.concat(store.read_frame(ROOT / "results" / name / file) for name in studies.split())


def _place(model: object, dataset: object) -> str:
    return f"{short_name(str(model)).removesuffix('-Instruct')} on {dataset_title(str(dataset))}"


def _aurocs(studies: str) -> str:
    found = _frames(studies, "metrics.csv").query("metric == 'auroc'")
    columns = {
        f"{_place(*place)} ({own['n_wrong'].iloc[0]} wrong of {own['n'].iloc[0]})": {
            row["detector"]: f"{percent(row['value'])} {interval(row)}" for _, row in own.iterrows()
        }
        for place, own in found.groupby(["model", "dataset"], sort=False)
    }
    rows = [
        [f"`{name}`", *(column.get(name, "") for column in columns.values())]
        for name in found["detector"].unique()
    ]
    return table(["AUROC", *columns], rows)


def choice_aurocs() -> str:
    return _aurocs("choice")


def maths_aurocs() -> str:
    return _aurocs("maths votes")


def picks() -> str:
    """The four baselines as accuracies, and the detectors' picks as gains over the plain vote."""
    found = _frames("choice maths votes", "picking.csv").fillna({"detector": ""})

    def shown(row: pd.Series) -> str:
        if (row["rule"], row["detector"]) in _WAYS:
            return f"{percent(row['value'])} {interval(row)}"
        return signed_points(row, "over_vote")

    columns = {
        f"{_place(*place)}, {own['samples'].iloc[0]} samples": {
            (row["rule"], row["detector"]): shown(row) for _, row in own.iterrows()
        }
        for place, own in found.groupby(["model", "dataset"], sort=False)
    }
    ways = _WAYS | {
        (rule, name): f"{title} `{name}`"
        for rule, title in (("least doubted", "Least doubted by"), ("weighted vote", "Vote by"))
        for name in found["detector"][found["rule"] == rule]
    }
    rows = [[title, *(c.get(way, "") for c in columns.values())] for way, title in ways.items()]
    return table(["", *columns], rows)


def final_answers() -> str:
    [(solutions, agreeing)] = store.read_frame(ROOT / "benchmarks/final_answers.csv").to_numpy()
    return (
        f"Of {solutions:,} stored GPT-4 solutions, {agreeing:,} get the final answer that their "
        "authors extracted (`benchmarks/final_answers.py`).\n"
    )
