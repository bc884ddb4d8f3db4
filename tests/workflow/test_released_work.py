"""The work that the first release stored still serves, apart from the labels that it got wrong.

`tests/support/store_release.py` made the archive with that release. It holds tiny models, three
studies, their `results/work/` and trained detectors, and under `expected/` the release's results.
"""

import contextlib
import json
import tarfile
from pathlib import Path

import pandas as pd
import pytest
import yaml
from builders import resolved
from conftest import ROOT, Checkout, need_tagger

from secondguess import Checker
from secondguess.checker.engine import Engine, Learnt
from secondguess.pipeline.planner import plan_study
from secondguess.records import Question

ARCHIVE = ROOT / "tests/golden/release-1/work.tar.xz"
MODEL_RULES = {
    *("download_model", "sample_answers", "request_answers", "inspect_answers"),
    *("compare_answers", "embed_answers", "tag_answers", "consult_model", "consult_endpoint"),
    "label_semantic",
}
CORRECTED = ("nli", "judge")  # these labels took any mention of a reference for a right answer


def unpack(folder):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(folder, filter="data")


def released_checkout(folder, study):
    """Return a checkout of today's code that holds the release's work and runs `study`."""
    checkout = Checkout(folder, dict.fromkeys(["lm", "nli", "similarity", "embedding"]))
    unpack(folder)
    checkout.study = yaml.safe_load((folder / f"{study}.yaml").read_text())
    return checkout


def read_expected(folder, name):
    return json.loads((folder / "expected" / name).read_text())


def missing_signals(checkout):
    with contextlib.chdir(checkout.folder):
        shards = plan_study(checkout.study).signals
        return {shard.spec.signal for path, shard in shards.items() if not Path(path).exists()}


def assert_no_model_is_planned(checkout, judges=0, rereads=False):
    """`all` and `stack` now read the answers under a second prompt, which the release did not."""
    planned = checkout.planned()
    if rereads:
        assert (missing_signals(checkout), planned.pop("inspect_answers")) == ({"rereading"}, 1)
    assert planned.get("judge_answers", 0) == judges
    assert "collect_scores" in planned
    assert not planned.keys() & MODEL_RULES


@pytest.fixture(scope="module")
def rerun(tmp_path_factory):
    """Run the study with every untrained detector and labeller, up to its files of numbers."""
    need_tagger()
    checkout = released_checkout(tmp_path_factory.mktemp("released"), "signals")
    # Its endpoint is gone, so nothing may be requested.
    assert_no_model_is_planned(checkout, judges=len(CORRECTED), rereads=True)
    work = checkout.folder / "results/work"
    corrected = [file for name in CORRECTED for file in work.glob(f"quality/*/{name}_*.parquet")]
    files = [file for file in work.rglob("*") if file.is_file() and file not in corrected]
    checkout.stored = {file: file.read_bytes() for file in files}
    checkout.columns = read_expected(checkout.folder, "columns.json")
    checkout.run(*(f"results/signals/{name}" for name in checkout.columns))
    return checkout


@pytest.mark.parametrize("study", ["kinds", "trained"])
def test_no_model_runs_again_for_any_kind_of_model_task_or_feature(tmp_path, study):
    assert_no_model_is_planned(released_checkout(tmp_path, study), rereads=study == "trained")


def test_other_sampling_settings_do_not_take_the_stored_answers(tmp_path):
    checkout = released_checkout(tmp_path, "kinds")
    sampling = checkout.study["sampling"] | {"temperature": 0.9}
    assert {"sample_answers", "request_answers"} <= checkout.planned(sampling=sampling).keys()


def test_the_corrected_labels_are_computed_only_once(rerun):
    assert not rerun.planned().keys() & {*MODEL_RULES, "judge_answers"}


def test_a_run_leaves_the_stored_work_as_it_was(rerun):
    assert any("signals" in file.parts for file in rerun.stored)
    assert [file for file, content in rerun.stored.items() if file.read_bytes() != content] == []


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("scores.parquet", ["detector", "id"]),
        ("labels.parquet", ["label", "id"]),
        ("claims.parquet", ["id", "claim"]),
    ],
)
def test_scores_and_labels_are_those_of_the_release(rerun, name, keys):
    expected = pd.read_parquet(rerun.folder / "expected/signals" / name).set_index(keys)
    found = pd.read_parquet(rerun.folder / "results/signals" / name).set_index(keys)
    if "label" in keys:
        is_right = found["quality"].eq(1)
        assert all(is_right[label].equals(is_right["contains"]) for label in CORRECTED)
        expected = expected.drop([*CORRECTED], level="label")
    # `all` may stand for more detectors by now.
    found = found.loc[expected.index, expected.columns]
    pd.testing.assert_frame_equal(found, expected, rtol=1e-5, atol=1e-6)


def test_every_file_of_numbers_keeps_its_columns(rerun):
    lost = {}
    for name, columns in rerun.columns.items():
        read = pd.read_csv if name.endswith(".csv") else pd.read_parquet
        if missing := {*columns} - {*read(rerun.folder / "results/signals" / name)}:
            lost[name] = missing
    assert lost == {}


def test_stored_trained_detectors_give_the_scores_of_the_release(tmp_path, monkeypatch):
    unpack(tmp_path)
    monkeypatch.chdir(tmp_path)
    expected = read_expected(tmp_path, "trained.json")
    result = Checker(**expected["settings"]).score(**expected["asked"])
    assert len(expected["scores"]) == 12
    assert result.scores == pytest.approx(expected["scores"], rel=1e-3, abs=1e-4)
    assert {*expected["claims"][0]} >= {"probe", "saplma", "lookback-lens", "uhead"}
    for claim, scores in zip(result.claims, expected["claims"], strict=True):
        assert claim.scores == pytest.approx(scores, rel=1e-3, abs=1e-4)


def test_a_finished_study_deploys_the_form_of_stack_that_it_trained(tmp_path, monkeypatch):
    unpack(tmp_path)
    monkeypatch.chdir(tmp_path)
    expected = read_expected(tmp_path, "trained.json")
    settings = expected["settings"]
    [file] = (entry["weights"] for entry in settings["detectors"] if entry["name"] == "stack")
    config = {key: settings[key] for key in ("prompt", "sampling")} | {"detectors": ["stack"]}
    study = resolved(config | {"name": "x", "models": [settings["model"]], "datasets": ["nq"]})
    learnt = {("stack", "answer"): Learnt({}, weights=Path(file))}
    question, *given = expected["asked"].values()
    asked = Question("0", question, [], "", *given)
    [scored] = Engine(study, study.models[0], study.datasets[0], None, learnt).run([asked])
    assert scored.scores["stack"] == pytest.approx(expected["scores"]["stack"], rel=1e-3)
