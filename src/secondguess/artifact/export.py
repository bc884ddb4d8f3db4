"""Export a finished study: a folder or a zip file from which a reviewer rebuilds and checks it."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from secondguess.artifact import pins
from secondguess.artifact.finished import FinishedStudy
from secondguess.artifact.packing import STUDY, Packer
from secondguess.artifact.rebuilding import (
    differing,
    is_table,
    listed,
    outputs_in,
    rebuild,
)
from secondguess.artifact.secrets import files_with_local_paths, refuse_secrets
from secondguess.errors import UserError
from secondguess.storage import store

_TEXTS = ("answers.parquet", "answers.csv", "claim_texts.parquet", "claims.csv")
_README = """\
# The study `{name}`

This folder holds the study's settings, its own code, every score and label, and the tables and
figures that follow from them. With Python {python}, in this folder:

```sh
python3 -m venv .venv && . .venv/bin/activate
pip install -r requirements.txt
secondguess rebuild --check    # the scores give these tables, byte for byte; no model is needed
secondguess verify             # the model gives these scores, on a slice of the questions
secondguess run                # everything, from the questions on
```

Each command runs the Python files that `study.yaml` names. The revisions of the models and the data
are in `results/{name}/provenance.json`.
"""


@dataclass(frozen=True)
class Extras:
    """These go into an artifact only if its author asks."""

    text: bool = False
    secrets: bool = False
    files: Sequence[Path] = ()


def lacking(finished: FinishedStudy, extras: Extras) -> Iterator[str]:
    """Say what a reviewer must supply before `verify` and `run`."""
    for dataset in finished.study.datasets:
        if dataset.path and not extras.text:
            yield f"The file of the dataset `{dataset.name}`, at its `path`."
        if dataset.path and dataset.columns.image:
            yield f"The images that the dataset `{dataset.name}` names by their paths."
    for model in finished.study.models:
        if model.endpoint:
            address = "" if extras.secrets else ", with its address in `endpoint`"
            yield f"A server for the model `{model.name}`{address}."
        elif finished.folders_of(model):
            yield f"The folder of the model `{model.name}`, at its `path` or `adapter`."


def _copy_files(finished: FinishedStudy, folder: Path, extras: Extras) -> list[Path]:
    """Return the artifact's Python files."""
    packer, files = Packer(finished, folder), [*extras.files]
    if extras.text:
        files += [Path(dataset.path) for dataset in finished.study.datasets if dataset.path]
        texts = _TEXTS if finished.is_restyled else (*_TEXTS, "report.html")
        files += filter(Path.exists, (finished.results / name for name in texts))
    for file in files:
        packer.copy(file)
    packer.pack(with_secrets=extras.secrets)
    code = [place for place in packer.copied if place.suffix == ".py"]
    if not extras.secrets:
        refuse_secrets(finished.study, folder, [STUDY, *code])
    return [folder / place for place in code]


def _rebuild_inside(finished: FinishedStudy, folder: Path) -> None:
    name = finished.study.name
    try:
        rebuilt = rebuild(folder, STUDY, name)
    except UserError as error:
        raise UserError(f"{error}\nIf your code reads a file, add it with --include.") from None
    if stale := [*filter(is_table, differing(rebuilt, outputs_in(Path(), name)))]:
        raise UserError(
            f"The study's scores no longer give these tables:{listed(stale)}\nThey were edited, or "
            "the study or secondguess has changed since. First run `secondguess rebuild "
            f"{finished.file}`."
        )
    # What that run left behind holds this machine's paths.
    left = [folder / own for own in (".snakemake", "results/work", f"results/{name}/.signatures")]
    for path in [*left, *folder.rglob("__pycache__")]:
        shutil.rmtree(path, ignore_errors=True)


def _fill(finished: FinishedStudy, folder: Path, extras: Extras) -> None:
    study, code = finished.study, _copy_files(finished, folder, extras)
    _rebuild_inside(finished, folder)
    has_endpoint = any(model.endpoint for model in study.models)
    store.write_text(folder / "pins.txt", pins.constraints(finished.provenance, code))
    store.write_text(
        folder / "requirements.txt", pins.requirements(code, study.packages, has_endpoint)
    )
    readme = _README.format(name=study.name, python=finished.provenance["packages"]["python"])
    if needs := [*lacking(finished, extras)]:
        readme += "\n`verify` and `run` also need what is not here:\n\n"
        readme += "".join(f"- {need}\n" for need in needs)
    store.write_text(folder / "README.md", readme)
    pins.write_wheel(folder)


def export(finished: FinishedStudy, out: Path, extras: Extras) -> list[Path]:
    """Write the artifact, and return those of its files that name a folder of this machine."""
    if out.is_file() or (out.exists() and any(out.iterdir())):
        raise UserError(f"{out} exists, and was left alone. Delete it, or name another with --out.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".export-") as parent:
        is_zip = out.suffix.lower() == ".zip"
        made = Path(parent, out.stem if is_zip else out.name).resolve()
        _fill(finished, made, extras)
        telling = files_with_local_paths(made)
        if is_zip:
            made = Path(shutil.make_archive(str(made), "zip", parent, made.name))
        made.replace(out)
    return telling
