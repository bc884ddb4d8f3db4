"""Generate a slice of a committed study again, in an empty folder, and compare the scores.

In 16 bits, another batch shape or processor changes a few tokens. So runs are compared by their
share of identical answers and by rank correlation. docs/artifact.md explains the limits.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from secondguess.config import parse_study
from secondguess.detectors.registry import TRAINED
from secondguess.storage import store

QUESTIONS = 40
FEWEST_IDENTICAL = 0.85
LOWEST_CORRELATION = 0.85
_FILES = ("answer_stats.parquet", "scores.parquet")
_PLACE = ["model", "dataset", "id"]


def slice_of(study: dict[str, Any], batch_size: int | None) -> dict[str, Any]:
    """Keep the first model and dataset, with no sweep, and no detector that needs labels."""
    model, dataset = (
        {"name": entry} if isinstance(entry, str) else dict(entry)
        for entry in (study["models"][0], study["datasets"][0])
    )
    dataset |= {key: str(Path(dataset[key]).resolve()) for key in ("path", "ids") if key in dataset}
    models, datasets = [model | {"batch_size": batch_size}], [dataset | {"limit": QUESTIONS}]
    part = study | {"models": models, "datasets": datasets, "sweeps": {}, "transfer": []}
    listed = zip(study.get("detectors", []), parse_study(study).detectors, strict=False)
    untrained = [entry for entry, detector in listed if detector.kind not in TRAINED]
    return part | ({"detectors": untrained} if untrained else {})


def compare(committed: Path, fresh: Path) -> pd.DataFrame:
    """Return a row for each check, with its value, its limit and whether it passed."""
    answers, scores = (
        store.read_frame(fresh / name).merge(store.read_frame(committed / name), "left", on=on)
        for name, on in zip(_FILES, (_PLACE, [*_PLACE, "detector"]), strict=True)
    )
    identical = (answers["answer_hash_x"] == answers["answer_hash_y"]).mean()
    rows = [("identical answers", identical, FEWEST_IDENTICAL)]
    for detector, pairs in scores.groupby("detector", sort=False):
        ours, theirs = (pairs[side].rank(na_option="bottom") for side in ("score_x", "score_y"))
        correlation = 1.0 if ours.equals(theirs) else ours.corr(theirs)
        rows.append((f"rank correlation of {detector}", correlation, LOWEST_CORRELATION))
    checks = pd.DataFrame(rows, columns=["check", "value", "limit"])
    return checks.assign(passed=checks["value"] >= checks["limit"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("study", type=Path, help="such as config/small.yaml")
    parser.add_argument("--batch-size", type=int, help="questions decoded at once")
    options = parser.parse_args()
    study = slice_of(yaml.safe_load(options.study.read_bytes()), options.batch_size)
    results = Path("results", study["name"])
    if data_dir := study.get("data_dir") or os.environ.get("SECONDGUESS_DATA_DIR"):
        study["data_dir"] = str(Path(data_dir).expanduser().resolve())

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.json").write_text(json.dumps(study))
        command = [sys.executable, "-m", "snakemake", *(str(results / name) for name in _FILES)]
        command += ["--snakefile", str(Path("Snakefile").resolve()), "--configfile", "study.json"]
        if subprocess.run(
            [*command, "--cores", "all", "--quiet", "rules", "host"], cwd=folder
        ).returncode:
            print("The slice could not be generated. The messages above say why.")
            return 1
        checks = compare(results, folder / results)
    print(checks.to_string(index=False, float_format="{:.3f}".format))
    passed = bool(checks["passed"].all())
    print(f"{QUESTIONS} fresh answers {'agree' if passed else 'DO NOT agree'} with {results}.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
