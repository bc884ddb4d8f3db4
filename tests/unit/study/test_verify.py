"""`make verify` can fail."""

import shutil

import pytest
import yaml
from conftest import ROOT

from secondguess.storage import store
from secondguess.study.verify import compare, slice_of

COMMITTED = ROOT / "results/small"


@pytest.fixture
def altered(tmp_path):
    return shutil.copytree(COMMITTED, tmp_path / "small")


def failures(committed):
    checks = compare(committed, COMMITTED)
    return list(checks[~checks["passed"]]["check"])


def test_it_fails_on_altered_scores(altered):
    assert failures(altered) == []
    scores = store.read_frame(altered / "scores.parquet")
    chosen = scores["detector"] == "ccp"
    scores.loc[chosen, "score"] = scores[chosen]["score"].sample(frac=1, random_state=0).to_numpy()
    store.write_frame(altered / "scores.parquet", scores[scores["detector"] != "se"])
    assert failures(altered) == ["rank correlation of se", "rank correlation of ccp"]


def test_it_fails_on_other_answers(altered):
    stats = store.read_frame(altered / "answer_stats.parquet")
    stats.loc[::3, "answer_hash"] = "other"
    store.write_frame(altered / "answer_stats.parquet", stats)
    assert failures(altered) == ["identical answers"]


def test_the_slice_has_every_detector_that_needs_no_labels():
    study = yaml.safe_load((ROOT / "config/small.yaml").read_bytes())
    kept = slice_of(study, None)["detectors"]
    assert [d for d in study["detectors"] if d not in kept] == ["probe", "stack-greedy", "stack"]
