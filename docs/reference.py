"""Write the generated parts of the docs from the config model, the registry and the results.

Run `.venv/bin/python docs/reference.py` after changing one of those. A test fails if you forget.
"""

import re
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from secondguess import access, config, store
from secondguess.detectors import catalog
from secondguess.detectors.inputs import INPUTS
from secondguess.labellers import LABELLERS
from secondguess.report.results import dataset_title, interval, percent

ROOT = Path(__file__).parents[1]
_SECTIONS: dict[str, type[BaseModel]] = {
    "Top level": config.Study,
    "An entry of `models`": config.Model,
    "A model's `endpoint`": config.Endpoint,
    "An entry of `datasets`": config.Dataset,
    "A dataset's `columns`": config.Columns,
    "An entry of `detectors`": config.Detector,
    "An entry of `labels`": config.Label,
    "`prompt`": config.Prompt,
    "`sampling`": config.Sampling,
    "`helpers`": config.Helpers,
    "`selective`": config.Selective,
    "`sweeps`": config.Sweeps,
}


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def _shown(value: Any) -> str:
    if isinstance(value, list) and value:
        return ", ".join(f"`{getattr(entry, 'name', entry)}`" for entry in value)
    return (
        ""
        if value in (None, [], {}) or isinstance(value, BaseModel)
        else f"`{str(value).lower() if isinstance(value, bool) else value}`"
    )


def keys() -> str:
    parts = []
    for title, model in _SECTIONS.items():
        rows = []
        for name, field in model.model_fields.items():
            if isinstance(field.default, BaseModel) and not field.description:
                rows.append([f"`{name}`", "", f"See [below](#{name})."])
                continue
            meaning = str(field.description)
            if get_origin(field.annotation) is Literal:
                meaning += f" One of {', '.join(map(_shown, get_args(field.annotation)))}."
            rows.append(
                [f"`{name}`", "required" if field.is_required() else _shown(field.default), meaning]
            )
        parts.append(f"### {title}\n\n{_table(['Key', 'Default', 'Meaning'], rows)}")
    return "\n".join(parts)


def detectors() -> str:
    rows = []
    for name, method in catalog.METHODS.items():
        options = ", ".join(f"`{option}`" for option in method.options)
        source = [method.source, method.deviation]
        rows.append([f"`{name}`", method.formula, ", ".join(method.needs), options, *source])
    return _table(["Name", "Score", "Needs", "Options", "Source", "Deviations"], rows)


def inputs() -> str:
    rows = [[f"`{name}`", one.meaning, access.NAMES[one.reads]] for name, one in INPUTS.items()]
    return _table(["Parameter", "Value", "Needs"], rows)


def labellers() -> str:
    measured = store.read_frame(ROOT / "benchmarks/labellers.csv")
    rows = []
    for name, labeller in [item for item in LABELLERS.items() if item[0] != "given"]:
        own = measured[(measured["label"] == name) & (measured["threshold"] == labeller.threshold)]
        own = own.set_index("split").loc[["development", "test"]]
        kappas = ["{kappa:.2f} [{low:.2f}, {high:.2f}]".format(**row) for _, row in own.iterrows()]
        accepted = f"{own.loc['test', 'accepted']:.0%}"
        rows.append([f"`{name}`", f"{labeller.threshold:g}", *kappas, accepted])
    return _table(["Label", "Threshold", "EVOUNA", "NQ301", "Accepted on NQ301"], rows)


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
    return _table(header, rows)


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
    return _table([f"PRR, and rank among {len(means)}", *columns], rows)


def evouna() -> str:
    found = store.read_frame(ROOT / "results/evouna/metrics.csv")
    found = found.query("metric == 'auroc' and label == 'given'")
    by_model = found.groupby("model", sort=False).first().itertuples()
    header = [f"{row.Index} ({row.n_wrong} wrong of {row.n})" for row in by_model]
    rows = [
        [f"`{name}`", *(f"{percent(row['value'])} {interval(row)}" for _, row in own.iterrows())]
        for name, own in found.groupby("detector", sort=False)
    ]
    return _table(["AUROC by people's labels", *header], rows)


def headline() -> str:
    metrics = store.read_frame(ROOT / "results/scale/metrics.csv")
    metrics = metrics.query("dataset == 'triviaqa' and label == 'rouge' and metric == 'auroc'")
    by_model = [rows.set_index("detector") for _, rows in metrics.groupby("model", sort=False)]
    names = [rows["model"].iloc[0].split("/")[1].removesuffix("-Instruct") for rows in by_model]
    rows = [
        [
            f"`{name}`",
            *(f"{percent(m.loc[name, 'value'])} {interval(m.loc[name])}" for m in by_model),
        ]
        for name in ("msp", "ppl", "ppl-aic", "energy", "energy-aic")
    ]
    return _table(
        [f"AUROC, {metrics['n'].iloc[0]:,} {dataset_title('triviaqa')} questions", *names], rows
    )


def claims() -> str:
    small, scale = (
        store.read_frame(ROOT / f"results/{s}/paper_claims.csv") for s in ("small", "scale")
    )
    rows = [
        [ours["claim"].replace("|", r"\|"), *(_verdict(row) for row in (ours, scale.loc[index]))]
        for index, ours in small.iterrows()
    ]
    return _table(["Claim", "`small`", "`scale`"], rows)


def _verdict(row: Any) -> str:
    return (
        ""
        if row["numbers"].startswith("Not measured")
        else f"**{row['verdict']}**. {row['numbers']}"
    )


def generated() -> dict[Path, str]:
    """Each file as it should be. A part lies between `<!-- name -->` and `<!-- end -->`."""
    makers = (keys, detectors, inputs, labellers, polygraph, tutorial, evouna, headline, claims)
    parts = {part.__name__: part for part in makers}
    files = {}
    for page in (ROOT / "README.md", ROOT / "config/README.md", *ROOT.glob("docs/**/*.md")):
        files[page] = re.sub(
            r"<!-- (\w+) -->\n.*?<!-- end -->",
            lambda found: f"<!-- {found[1]} -->\n{parts[found[1]]()}<!-- end -->",
            page.read_text(encoding="utf-8"),
            flags=re.DOTALL,
        )
    return files


if __name__ == "__main__":
    for path, text in generated().items():
        store.write_text(path, text)
