"""Results are neither rebuilt nor exported under settings that did not make them."""

import re
import shutil
from pathlib import Path

import pytest
import yaml
from conftest import ROOT

from secondguess import UserError
from secondguess.artifact.finished import open_finished
from secondguess.artifact.secrets import without_secrets
from secondguess.pipeline.resolve import resolve
from secondguess.storage import store
from secondguess.study.provenance import fingerprints, without_paths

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


def test_what_a_server_is_asked_and_a_file_of_ids_count(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ids.txt").write_text("test_1\ntest_2\n")

    def study(url="http://127.0.0.1:1/v1", **body):
        body = {"temperature": 0.2, "api_key": "mine", "seed": None} | body
        models = [{"name": "served", "endpoint": {"url": url, "extra_body": body}}]
        datasets = [{"name": "nq", "ids": "ids.txt"}]
        return {"name": "x", "models": models, "datasets": datasets, "detectors": ["msp"]}

    def opened(config):
        Path("study.yaml").write_text(yaml.safe_dump(config))
        return open_finished(Path("study.yaml"))

    ran = resolve(study())
    noted = without_paths({"config": ran.as_config(), "fingerprints": fingerprints(ran)})
    store.write_json("results/x/provenance.json", noted)
    assert opened(study("http://127.0.0.1:2/v1", api_key="other")).provenance["config"]
    assert opened(without_secrets(study())).provenance["config"]
    with pytest.raises(UserError, match="has changed since it ran .*endpoint.extra_body"):
        opened(study(temperature=1.5))
    Path("ids.txt").write_text("test_7\ntest_8\n")
    with pytest.raises(UserError, match=r"has changed since it ran \(ids.txt\)"):
        opened(study())
