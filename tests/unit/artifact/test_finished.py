"""Results are neither rebuilt nor exported under settings that did not make them."""

import re
import shutil
from pathlib import Path

import pytest
import yaml
from conftest import ROOT

from secondguess import UserError
from secondguess.artifact.finished import open_finished

STUDIES = re.search(r"STUDIES := (.*)", (ROOT / "Makefile").read_text())[1].split()


@pytest.mark.parametrize("name", STUDIES)
def test_each_committed_study_is_what_its_preset_describes(name, monkeypatch):
    monkeypatch.chdir(ROOT)
    finished = open_finished(Path(f"config/{name}.yaml"))
    ran = [entry["name"] for entry in finished.provenance["config"]["detectors"]]
    assert [detector.name for detector in finished.study.detectors] == ran


@pytest.fixture
def edited(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("results/votes").mkdir(parents=True)
    shutil.copy(ROOT / "results/votes/provenance.json", "results/votes")
    config = yaml.safe_load((ROOT / "config/votes.yaml").read_bytes())

    def opened(**changes):
        Path("study.yaml").write_text(yaml.safe_dump(config | changes))
        return open_finished(Path("study.yaml"))

    return opened


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"seed": 3}, "seed"),
        ({"sampling": {"samples": 5}}, "sampling.samples"),
        ({"detectors": ["length", "vote-share"]}, "detectors"),
        ({"limit": 10}, "limit"),
        (
            {
                "datasets": [{"name": n, "path": "else.csv"} for n in ("Dates", "GSM8K")],
                "labels": "exact",
            },
            r"\[Dates\].path",
        ),
    ],
)
def test_a_change_to_what_made_the_scores_is_named(edited, changes, named):
    with pytest.raises(UserError, match=f"has changed since it ran .*{named}"):
        edited(**changes)


def test_the_presentation_may_change(edited):
    study = edited(tables=["main"], baselines=["length"], shard_size=3).study
    assert [table.name for table in study.tables] == ["main"]


def test_a_study_that_has_not_run_is_refused(edited):
    with pytest.raises(UserError, match="no finished study in .*results/other"):
        edited(name="other")
