"""The docs' tables of measured figures, from the committed studies and benchmarks."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from secondguess.labels.registry import LABELLERS
from secondguess.report.results import interval, percent
from secondguess.storage import store

ROOT = Path(__file__).parents[1]
_BY_KEY = ("given", "choice", "number")  # labels that judge no wording


def table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def labellers() -> str:
    measured = store.read_frame(ROOT / "benchmarks/labellers.csv")
    rows = []
    for name, labeller in [item for item in LABELLERS.items() if item[0] not in _BY_KEY]:
        own = measured[(measured["label"] == name) & (measured["threshold"] == labeller.threshold)]
        own = own.set_index("split").sort_index()
        kappas = ["{kappa:.2f} [{low:.2f}, {high:.2f}]".format(**row) for _, row in own.iterrows()]
        if "test" in own.index:
            kappas.append(f"{own.loc['test', 'accepted']:.0%}")
        else:
            kappas += ["not measured", ""]
        rows.append([f"`{name}`", f"{labeller.threshold:g}", *kappas])
    return table(["Label", "Threshold", "EVOUNA", "NQ301", "Accepted on NQ301"], rows)


def polygraph() -> str:
    def shown(value: float) -> str:
        return f"{value:.3f}".replace("nan", "n/a")

    rows = [
        [f"`{r.detector}`", r.estimator, *map(shown, (r.shipped, r.matched)), r.difference]
        for r in store.read_frame(ROOT / "benchmarks/polygraph.csv")
        .fillna({"difference": ""})
        .itertuples()
    ]
    header = ["Ours", "lm-polygraph's", "As shipped", "Matched", "Where lm-polygraph differs"]
    return table(header, rows)


def tutorial() -> str:
    """`msp`, `length`, the couplings and the five best, by task."""
    found = store.read_frame(ROOT / "results/tutorial-small/task_metrics.csv")
    found = found.query("metric == 'prr'").fillna({"model": ""})
    means = found.query("task == 'mean' and detector != 'sar'").sort_values("value")[::-1]
    chosen = {*means["detector"][:5], "msp", "length", "ppl", "ppl-aic", "energy-aic", "se"}
    columns = {
        " ".join([*re.findall(r"-([\d.]+[MB])-", str(model)), str(task)]): rows.set_index(
            "detector"
        )
        for (model, task), rows in found.groupby(["model", "task"], sort=False)
    }
    rows = [
        [
            f"{place}. `{name}`",
            *(f"{percent(c.loc[name, 'value'])} {interval(c.loc[name])}" for c in columns.values()),
        ]
        for place, name in enumerate(means["detector"], 1)
        if name in chosen
    ]
    return table([f"PRR, and rank among {len(means)}", *columns], rows)


def evouna() -> str:
    found = store.read_frame(ROOT / "results/evouna/metrics.csv")
    found = found.query("metric == 'auroc' and label == 'given'")
    by_model = found.groupby("model", sort=False).first().itertuples()
    header = [f"{row.Index} ({row.n_wrong} wrong of {row.n})" for row in by_model]
    rows = [
        [f"`{name}`", *(f"{percent(row['value'])} {interval(row)}" for _, row in own.iterrows())]
        for name, own in found.groupby("detector", sort=False)
    ]
    return table(["AUROC by people's labels", *header], rows)


def signed_points(row: Any, name: str) -> str:
    """Show a gain whose interval, if it has one, is in the columns `name`_low and `name`_high."""
    gain, low, high = (percent(row[f"{name}{end}"], "+") for end in ("", "_low", "_high"))
    return gain if pd.isna(row[f"{name}_low"]) else f"{gain} [{low}, {high}]"


def points(row: Any, name: str = "value", signed: bool = False) -> str:
    return ("{:+.1f} [{:+.1f}, {:+.1f}]" if signed else "{:.1f} [{:.1f}, {:.1f}]").format(
        *(100 * row[column] for column in (name, "low", "high"))
    )


def _against_msp(found: pd.DataFrame, corner: str) -> str:
    """Bold beats `msp`, and italic loses to it, by the paired interval."""

    def cell(row: Any) -> str:
        mark = "**" if row["gain_low"] > 0 else "*" if row["gain_high"] < 0 else ""
        return f"{mark}{points(row)}{mark}"

    datasets = [*found["dataset"].unique()]
    rows = [
        [f"`{name}`", *(cell(own.set_index("dataset").loc[dataset]) for dataset in datasets)]
        for name, own in found.groupby("detector", sort=False)
    ]
    first = found.groupby("dataset", sort=False).first()
    counts = [f"{row.base_rate:.1%} of {row.n:,}" for row in first.itertuples()]
    return table([corner, *(f"`{name}`" for name in datasets)], [["Wrong", *counts], *rows])


def _transferred(study: str, wanted: str) -> pd.DataFrame:
    return store.read_frame(ROOT / f"results/{study}/transfer_metrics.csv").query(wanted)


def task_transfer() -> str:
    found = _transferred("supervised", "train == 'triviaqa' and metric == 'auroc'")
    return _against_msp(found, "AUROC")


def domain_transfer() -> str:
    return _against_msp(_transferred("supervised", "train == 'wikibio'"), "PR-AUC")


def language_transfer() -> str:
    return _against_msp(_transferred("supervised", "train == 'mushroom_en'"), "PR-AUC")


def claim_results() -> str:
    """Means over the datasets, since each detector meets `msp` on its own answers."""
    found = store.read_frame(ROOT / "results/supervised/claim_metrics.csv")
    rows = [
        [
            f"`{name}`",
            f"{own['n_answers'].sum()}",
            *(percent(own[column].mean()) for column in ("base_rate", "msp", "value")),
            f"{(own['gain_low'] > 0).sum()} / {(own['gain_high'] < 0).sum()}",
        ]
        for name, own in found.query("metric == 'pr_auc'").groupby("detector", sort=False)
    ]
    header = ["Detector", "Answers", "Base rate", "`msp` on those", "PR-AUC", "Sets won / lost"]
    return table(header, rows)


def benchmark(name: str) -> pd.DataFrame:
    return store.read_frame(ROOT / f"benchmarks/{name}.csv")


def adaptive() -> str:
    found = benchmark("adaptive")
    whole = found["tokens"].iloc[0]
    rows = [
        [str(rule), f"{own['tokens'].iloc[0]:.1f} ({own['tokens'].iloc[0] / whole:.0%})"]
        + [
            points(row, "change", signed=True) if index else percent(row["auroc"])
            for _, row in own.iterrows()
        ]
        for index, (rule, own) in enumerate(found.groupby("rule", sort=False))
    ]
    return table(["Rule", "Tokens", *(f"`{name}`" for name in found["detector"].unique())], rows)


def verdicts() -> str:
    titles = {
        "recommends_noise": "Noise is recommended",
        "breaks_guarantee": "A guarantee is broken",
        "gives_guarantee": "A true guarantee is given",
        "finds_lead": "A lead of five points is found",
        "interval_covers": "A trained detector's interval covers",
    }
    found = benchmark("verdicts")
    counts, rows = sorted(found["detectors"].unique()), []
    for (measure, case), own in found.groupby(["measure", "case"], sort=False):
        rates = {row.detectors: f"{row.rate:.1%}" for row in own.itertuples()}
        trials = str(own["trials"].iloc[0])
        rows.append([titles[measure], case, trials, *(rates.get(n, "") for n in counts)])
    detectors = [f"{count} detector{'s' * (count > 1)}" for count in map(int, counts)]
    return table(["", "Case", "Trials", *detectors], rows)


def general() -> str:
    found = benchmark("general")
    slowest = found["seconds"].iloc[0]
    rows = [
        [r.engine, str(r.questions), f"{r.seconds:.3g} ({slowest / r.seconds:.1f}x)"]
        for r in found.itertuples()
    ]
    return table(["Seconds per question", "Questions", "Four examples"], rows)


def sweep() -> str:
    rows = []
    for kind, own in benchmark("sweep").groupby("kind"):
        exact = own.query("outcome == 'exact'")["decoders"].str.split().str[0]
        counts = [(exact == path).sum() for path in ("pooled", "cached", "plain")]
        others = ("refused", "wrong", "crash", "untried")
        counts += [(own["outcome"] == outcome).sum() for outcome in others]
        share = len(exact) / (own["outcome"] != "untried").sum()
        rows.append([str(kind).capitalize(), f"{len(exact)} ({share:.1%})", *map(str, counts)])
    paths = ["`pooled`", "`cached`", "`plain`"]
    return table(["", "Exact", *paths, "Refused", "Wrong", "Crashed", "Untried"], rows)


def real_models() -> str:
    rows = []
    for run, own in benchmark("models").groupby("run"):
        first, scored = own.iloc[0], own.dropna(subset="value").to_dict("records")
        name = (
            f"{first['model'].rpartition('/')[2]}, {'easy-VQA' if run == 'images' else 'TriviaQA'}"
        )
        name += f", {str(run).replace('-', ' ')}" if str(run).startswith("thinking") else ""
        right = f"{first['right']} of {first['questions']}"
        aurocs = "<br>".join(f"`{row['detector']}` {points(row)}" for row in scored)
        facts = [f"`{first['decoders']}`", right, str(first["empty"]), str(first["tokens"])]
        rows.append([name, *facts, aurocs])
    return table(["", "Path", "Right", "Empty", "Tokens in a reply", "AUROC"], rows)


def checkpoints() -> str:
    rows = [
        [r.checkpoint, str(r.tokens), f"{r.mean:.1e}", f"{r.largest:.1e}", f"{r.mean_from_base:g}"]
        for r in benchmark("checkpoints").itertuples()
    ]
    header = ["Checkpoint", "Tokens", "Mean difference", "Largest", "Mean difference from the base"]
    return table(header, rows)


def scale() -> str:
    rows = [
        [r.what, f"{r.seconds:.0f}", f"{r.peak_gb:.2f}"] for r in benchmark("scale").itertuples()
    ]
    return table(["", "Seconds", "Largest process, GB"], rows)


def existing() -> str:
    rows = [
        [r.what, f"{r.seconds:.0f}", f"{r.cpu_seconds:.0f}", f"{r.peak_gb:.2f}"]
        for r in benchmark("existing").itertuples()
    ]
    return table(["", "Seconds", "Processor seconds", "All processes, GB"], rows)
