"""A resolved study says all that is run, and planning it reads nothing more."""

import json
from pathlib import Path

import pytest
import yaml
from conftest import ROOT

from secondguess.data.selection import write_slices
from secondguess.errors import UserError
from secondguess.pipeline.planner import build_plan, plan_study
from secondguess.pipeline.resolve import resolve
from secondguess.storage.fingerprints import code_fingerprint

MIXED = {
    "name": "x",
    "models": ["a/b"],
    "datasets": [
        "wmt14",
        {"name": "xsum", "sampling": {"adaptive": False}},
        {"name": "nq", "prompt": {"template": "Q {question}"}, "limit": 7},
        "mushroom_en",
    ],
    "sampling": {"adaptive": True},
    "limit": 20,
}
PRESETS = ["config", "tutorial", "small", "tutorial-small", "supervised", "demo"]


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.delenv("SECONDGUESS_DATA_DIR", raising=False)


@pytest.mark.parametrize("preset", [None, *PRESETS])
def test_the_config_in_provenance_plans_the_same_work(preset):
    plan = plan_study(
        yaml.safe_load(Path(f"config/{preset}.yaml").read_text()) if preset else MIXED
    )
    stored = json.loads(json.dumps(plan.study.as_config()))
    assert plan_study(stored).jobs == plan.jobs


def test_it_states_the_length_limit_that_applies():
    limits = [d["sampling"]["max_new_tokens"] for d in resolve(MIXED).as_config()["datasets"]]
    assert limits == [128, 64, 32, 128]


@pytest.fixture
def answered(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text("question,said\n" + "".join(f"q{n},a\n" for n in range(1000)))
    return {"name": "x", "models": [{"name": "m", "answers": "said"}], "datasets": ["a.csv"]}


def test_existing_answers_take_few_jobs_and_planning_reads_no_file(answered):
    study = resolve(answered)
    Path("a.csv").unlink()
    plan = build_plan(study, lambda place, *_: Path(place).name)
    rules = sorted(job.rule for job in plan.jobs.values())
    assert rules == ["download_model", "request_answers", "score_detector", "slice_questions"]


def test_a_file_that_is_edited_during_a_run_is_refused(answered):
    [job] = (job for job in plan_study(answered).jobs.values() if job.rule == "slice_questions")
    Path("a.csv").write_text(Path("a.csv").read_text().replace("q7,", "other,"))
    with pytest.raises(UserError, match="a.csv has changed since this run began"):
        write_slices(job.spec)
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("script", "edited", "reruns"),
    [
        ("train_detectors", "detectors/spectral.py", True),
        ("score_detector", "evaluation/folds.py", True),
        ("label_answers", "models/pairs.py", True),
        ("label_answers", "detectors/spectral.py", False),
        ("compute_auroc", "report/style.py", False),
    ],
)
def test_a_job_follows_all_that_its_script_imports(monkeypatch, script, edited, reruns):
    file, read = ROOT / f"workflow/scripts/{script}.py", Path.read_bytes
    before = code_fingerprint.__wrapped__(file)
    monkeypatch.setattr(Path, "read_bytes", lambda p: read(p) + (b"#" if p.match(edited) else b""))
    assert (code_fingerprint.__wrapped__(file) != before) == reruns
