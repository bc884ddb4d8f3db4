"""Write the generated parts of the docs from the config model, the registry and the results.

Run `.venv/bin/python docs/reference.py` after changing one of those. A test fails if you forget.
"""

import re
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import experiment_figures
import file_layouts
import grounding_figures
import measured
import qa_figures
import reproduced
import reread_figures
import speed_figures
import task_figures
from measured import ROOT, table
from pydantic import BaseModel

from secondguess import config
from secondguess.config.tables import PaperTable
from secondguess.detectors import registry
from secondguess.detectors.inputs import INPUTS
from secondguess.records import describe_capability
from secondguess.storage import store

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
    "`claims`": config.ClaimSettings,
    "An entry of `transfer`": config.Transfer,
    "An entry of `tables`": PaperTable,
    "`selective`": config.Selective,
    "`sweeps`": config.Sweeps,
}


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
            meaning = " ".join(str(field.description).split())
            if get_origin(field.annotation) is Literal:
                meaning += f" One of {', '.join(map(_shown, get_args(field.annotation)))}."
            rows.append(
                [f"`{name}`", "required" if field.is_required() else _shown(field.default), meaning]
            )
        parts.append(f"### {title}\n\n{table(['Key', 'Default', 'Meaning'], rows)}")
    return "\n".join(parts)


def _methods(methods: dict[str, registry.Method]) -> str:
    rows = []
    for name, method in methods.items():
        options = ", ".join(f"`{option}`" for option in method.options)
        source = [method.source, method.deviation]
        rows.append([f"`{name}`", method.formula, ", ".join(method.needs), options, *source])
    return table(["Name", "Score", "Needs", "Options", "Source", "Deviations"], rows)


def inputs() -> str:
    rows = [
        [f"`{name}`", one.meaning, describe_capability(one.reads)] for name, one in INPUTS.items()
    ]
    return table(["Parameter", "Value", "Needs"], rows)


def generated() -> dict[Path, str]:
    """Each file as it should be. A part lies between `<!-- name -->` and `<!-- end -->`."""
    parts = (
        vars(measured)
        | vars(qa_figures)
        | vars(speed_figures)
        | vars(task_figures)
        | vars(experiment_figures)
        | vars(reproduced)
        | vars(reread_figures)
        | vars(grounding_figures)
        | vars(file_layouts)
        | {
            "keys": keys,
            "inputs": inputs,
            "detectors": lambda: _methods(registry.METHODS),
            "trained": lambda: _methods(registry.TRAINED),
            "claim_detectors": lambda: _methods(registry.CLAIM_METHODS),
        }
    )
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
