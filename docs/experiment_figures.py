"""The tables of docs/experiments.md, from the simulation in benchmarks/experiments.py."""

from measured import ROOT, table

from secondguess.report.results import percent
from secondguess.storage import store

_FILE = ROOT / "benchmarks/experiments.csv"


def seed_coverage() -> str:
    found = store.read_frame(_FILE).dropna(subset="seeds")
    rows = [
        [str(case).capitalize(), f"{seeds:g}", *map(percent, own["value"])]
        for (case, seeds), own in found.groupby(["case", "seeds"], sort=False)
    ]
    ways = [name.capitalize() for name in found["measure"].unique()]
    return table([f"The seed changes ({found['trials'].iloc[0]} trials)", "Seeds", *ways], rows)


def grid_coverage() -> str:
    found = store.read_frame(_FILE).query("seeds.isna()")
    rows = []
    for case, own in found.groupby("case", sort=False):
        values = own.set_index("measure")["value"]
        rows.append([str(case)])
        for way in ("chosen", "best"):
            rows[-1] += [percent(values[f"{way} bias"], "+"), percent(values[way])]
    header = ["Chosen: bias", "Chosen: coverage", "Best: bias", "Best: coverage"]
    return table([f"Grid ({found['trials'].iloc[0]} trials)", *header], rows)
