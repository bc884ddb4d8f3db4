"""Plan a finished study without its datasets and models, so that its tables rebuild anywhere.

What planning would learn from those, or from this machine, comes from the study's provenance.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from secondguess.config import Dataset, Study
from secondguess.config.resolved import ResolvedStudy, Slice
from secondguess.config.specs import SelectionSpec
from secondguess.errors import UserError
from secondguess.pipeline.findings import recalled
from secondguess.storage import store

VARIABLE = "SECONDGUESS_TABLES_ONLY"


def tables_only() -> bool:
    return bool(os.environ.get(VARIABLE))


@contextmanager
def planning_tables_only() -> Iterator[None]:
    """It holds for the processes that are started meanwhile, too."""
    before, os.environ[VARIABLE] = os.environ.get(VARIABLE, ""), "1"
    try:
        yield
    finally:
        os.environ[VARIABLE] = before


def provenance_of(study: Study) -> dict[str, Any]:
    file = Path("results", study.name, "provenance.json")
    if not file.exists():
        raise UserError(
            f"There is no finished study in {file.parent.resolve()}. Run it first with "
            "`secondguess run`, or go to the folder in which it ran."
        )
    return store.read_json(file)


def _with_references(dataset: Dataset, ran: list[dict[str, Any]]) -> Dataset:
    """Say so if the dataset's file turned out to have no references."""
    columns = next((entry.get("columns") for entry in ran if entry["name"] == dataset.name), None)
    if dataset.columns.references is not None or (columns or {}).get("references") != []:
        return dataset
    return dataset.model_copy(
        update={"columns": dataset.columns.model_copy(update={"references": []})}
    )


def unread_slices(study: Study) -> tuple[Study, dict[tuple[str, str], Slice]]:
    """Return the study with what its files held, and stand-ins whose jobs must never run."""
    ran = provenance_of(study)
    study = recalled(study, ran["config"])
    datasets = [_with_references(one, ran["config"]["datasets"]) for one in study.datasets]
    study = study.model_copy(update={"datasets": datasets})
    nowhere = SelectionSpec(builtin=None, path=None, ids=None, offset=0)
    marked = ran.get("marked_spans", [])
    return study, {
        (m.name, d.name): Slice(
            f"unread-{datasets.index(d)}",
            nowhere,
            count=1,
            has_spans=[study.models.index(m), datasets.index(d)] in marked,
        )
        for m, d in study.pairs
    }


def with_unread_models(study: ResolvedStudy) -> ResolvedStudy:
    """Let every model pass for a folder that is there, since none will be loaded."""
    found = {source: digest or f"unread {source}" for source, digest in study.fingerprints.items()}
    return study.model_copy(update={"fingerprints": found})


def recalled_reasons(study: Study, reasons: Mapping[str, str | None]) -> dict[str, str | None]:
    """Say why `all` passed over each detector when the study ran, or None if it did not."""
    ran = provenance_of(study)
    scored, then = {entry["name"] for entry in ran["config"]["detectors"]}, ran.get("left_out", {})
    return {
        name: None if name in scored else then.get(name) or why or "it was not run."
        for name, why in reasons.items()
    }
