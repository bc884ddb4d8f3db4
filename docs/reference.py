"""Write the generated parts of the docs from the config model, the registry and the results.

Run `.venv/bin/python docs/reference.py` after changing one of those. A test fails if you forget.
"""

import inspect
import re
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from secondguess import config, store
from secondguess.detectors import catalog
from secondguess.records import SIGNALS
from secondguess.report.results import dataset_title, interval, percent

ROOT = Path(__file__).parents[1]
_SECTIONS: dict[str, type[BaseModel]] = {
    "Top level": config.Study,
    "An entry of `models`": config.Model,
    "An entry of `datasets`": config.Dataset,
    "An entry of `detectors`": config.Detector,
    "An entry of `labels`": config.Label,
    "`prompt`": config.Prompt,
    "`sampling`": config.Sampling,
    "`helpers`": config.Helpers,
    "`sweeps`": config.Sweeps,
}


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def _shown(value: Any) -> str:
    if isinstance(value, list) and value:
        return ", ".join(f"`{entry.name}`" for entry in value)
    return "" if value in (None, [], {}) else f"`{str(value).replace('False', 'false')}`"


def keys() -> str:
    parts = []
    for title, model in _SECTIONS.items():
        rows = []
        for name, field in model.model_fields.items():
            if isinstance(field.default, BaseModel):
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
        needs = ["samples"] * bool(method.samples)
        needs += dict.fromkeys(f"`helpers.{SIGNALS[signal][1]}`" for signal in method.signals)
        formula = " ".join(str(inspect.getdoc(method.function)).split())
        options = ", ".join(f"`{option}`" for option in method.options)
        rows.append([f"`{name}`", formula, ", ".join(needs), options, method.source])
    return _table(["Name", "Score", "Needs", "Options", "Source"], rows)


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
    parts = {part.__name__: part for part in (keys, detectors, headline, claims)}
    files = {}
    for name in ("README.md", "config/README.md", "docs/methods.md", "docs/artifact.md"):
        files[ROOT / name] = re.sub(
            r"<!-- (\w+) -->\n.*?<!-- end -->",
            lambda found: f"<!-- {found[1]} -->\n{parts[found[1]]()}<!-- end -->",
            (ROOT / name).read_text(encoding="utf-8"),
            flags=re.DOTALL,
        )
    return files


if __name__ == "__main__":
    for path, text in generated().items():
        store.write_text(path, text)
