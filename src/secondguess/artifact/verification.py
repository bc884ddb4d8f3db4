"""Generate a slice of a finished study again, in an empty folder, and compare the scores.

In 16 bits, another batch shape or processor changes a few tokens. So runs are compared by their
share of identical answers and by rank correlation. docs/artifact.md explains the limits.
"""

import os
import subprocess
from pathlib import Path
from typing import Any

import pandas as pd

from secondguess.artifact.finished import FinishedStudy
from secondguess.artifact.scratch import scratch_folder
from secondguess.artifact.secrets import WITHHELD_URL
from secondguess.config import Dataset, Detector, Model
from secondguess.detectors.catalog import WEIGHTS, find
from secondguess.errors import UserError
from secondguess.runtime.shipped import snakemake_command
from secondguess.storage import store
from secondguess.study.provenance import without_paths

FEWEST_IDENTICAL = 0.85
LOWEST_CORRELATION = 0.85
_FILES = ("answer_stats.parquet", "labels.parquet", "scores.parquet")
# The keys that a slice keeps, beside its model, dataset and detectors.
_KEPT = ("name", "prompt", "sampling", "helpers", "labels", "refusals", "packages", "data_dir")
_FILLER = {"name": "(none)", "method": "length"}  # since a study needs a detector without a limit


def stands_alone(detector: Detector) -> bool:
    """Tell whether a question's score is the same whatever the other questions are."""
    scorer = find(detector.kind, detector.path)
    learns = scorer.method.learner and WEIGHTS not in detector.options
    return not (learns or scorer.method.fit or scorer.detrended)


def slice_of(
    finished: FinishedStudy, model: Model, dataset: Dataset, count: int, batch_size: int | None
) -> dict[str, Any]:
    """Return a study of the first questions, at the first seed and the model's revision."""
    study, config = finished.study, finished.config
    detectors = [d.model_dump(exclude_none=True) for d in study.detectors if stands_alone(d)]
    own = config["models"][study.models.index(model)] | {"datasets": None, "batch_size": batch_size}
    if model.is_local:
        own["path"] = model.source
        ran = finished.provenance["models"].get(without_paths(model.source), {})
        revisions = [] if model.adapter else ran.get("revisions", [])
        if len(revisions) == 1 and not Path(model.source).expanduser().is_dir():
            [own["revision"]] = revisions
    return {key: config[key] for key in _KEPT if key in config} | {
        "models": [own],
        "datasets": [config["datasets"][study.datasets.index(dataset)] | {"limit": count}],
        "detectors": [*detectors, _FILLER],
        "seed": study.seed,
        "claims": False,
    }


def compare(stored: Path, fresh: Path, model: str, dataset: str) -> pd.DataFrame:
    """Return a row for each check, with its value, its limit and whether it passed."""

    def paired(name: str, *keys: str) -> pd.DataFrame:
        frame = store.read_frame(stored / name)
        frame = frame[(frame["model"] == model) & (frame["dataset"] == dataset)]
        return store.read_frame(fresh / name).merge(frame, "left", on=["id", *keys])

    answers = paired("answer_stats.parquet")
    is_same = answers["answer_hash_x"] == answers["answer_hash_y"]
    rows = [("identical answers", is_same.mean(), FEWEST_IDENTICAL)]
    labels = paired("labels.parquet", "label")
    for label, pairs in labels[labels["id"].isin(answers["id"][is_same])].groupby(
        "label", sort=False
    ):
        equal = (pairs["wrong_x"] == pairs["wrong_y"]).mean()
        rows.append((f"equal labels by {label}", equal, FEWEST_IDENTICAL))
    scores = paired("scores.parquet", "detector")
    for detector, pairs in scores[scores["detector"] != _FILLER["name"]].groupby(
        "detector", sort=False
    ):
        ours, theirs = (pairs[side].rank(na_option="bottom") for side in ("score_x", "score_y"))
        correlation = 1.0 if ours.equals(theirs) else ours.corr(theirs)
        rows.append((f"rank correlation of {detector}", correlation, LOWEST_CORRELATION))
    checks = pd.DataFrame(rows, columns=["check", "value", "limit"])
    return checks.assign(passed=checks["value"] >= checks["limit"])


def _check_inputs(finished: FinishedStudy, model: Model, dataset: Dataset) -> None:
    if dataset.path and not Path(dataset.path).expanduser().exists():
        raise UserError(
            f"The questions of {dataset.name} are not here. Put their file at {dataset.path}. "
            "`secondguess export --with-text` includes it in an artifact."
        )
    if model.endpoint and model.endpoint.url == WITHHELD_URL:
        raise UserError(f"The server of {model.name} was withheld. Put its address in `endpoint`.")
    for folder in finished.folders_of(model):
        if not Path(folder).expanduser().is_dir():
            raise UserError(f"The model {model.name} is not here. Put its folder at {folder}.")


def verify(
    finished: FinishedStudy, model: Model, dataset: Dataset, count: int, batch_size: int | None
) -> tuple[pd.DataFrame, int]:
    """Return the checks, and how many questions they cover."""
    _check_inputs(finished, model, dataset)
    count = min(count, finished.study.settings[dataset.name].limit or count)
    config = slice_of(finished, model, dataset, count, batch_size)
    if data_dir := config.get("data_dir") or os.environ.get("SECONDGUESS_DATA_DIR"):
        config["data_dir"] = str(Path(data_dir).expanduser().resolve())
    with scratch_folder(config) as (folder, file):
        targets = (str(finished.results / name) for name in _FILES)
        if subprocess.run(snakemake_command(file, *targets), cwd=folder, check=False).returncode:
            raise UserError("The slice could not be generated. The messages above say why.")
        fresh = folder / finished.results
        checks = compare(finished.results, fresh, model.name, dataset.name)
        return checks, len(store.read_frame(fresh / "answer_stats.parquet"))
