"""`secondguess verify` can fail."""

import shutil

import pytest
from conftest import ROOT

from secondguess.artifact.finished import open_finished
from secondguess.artifact.verification import compare, slice_of
from secondguess.storage import store

COMMITTED = ROOT / "results/small"
PLACE = {"model": "HuggingFaceTB/SmolLM2-360M-Instruct", "dataset": "nq"}


@pytest.fixture
def altered(tmp_path):
    """A copy of the committed results. Beside it lies a slice of them, as a fresh run gives it."""
    for name in ("scores.parquet", "answer_stats.parquet", "labels.parquet"):
        frame = store.read_frame(COMMITTED / name)
        chosen = (frame["model"] == PLACE["model"]) & (frame["dataset"] == PLACE["dataset"])
        store.write_frame(tmp_path / "fresh" / name, frame[chosen])
    return shutil.copytree(COMMITTED, tmp_path / "small")


def failures(stored):
    checks = compare(stored, stored.parent / "fresh", **PLACE)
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


def test_it_fails_on_other_labels(altered):
    labels = store.read_frame(altered / "labels.parquet")
    labels["wrong"] ^= labels["label"] == "rouge"
    store.write_frame(altered / "labels.parquet", labels)
    assert failures(altered) == ["equal labels by rouge"]


def test_the_slice_has_the_revision_that_ran_and_every_detector_that_stands_alone(monkeypatch):
    monkeypatch.chdir(ROOT)
    finished = open_finished(ROOT / "config/reread.yaml")
    part = slice_of(finished, *finished.study.pairs[0], 40, None)
    kept = [detector["name"] for detector in part["detectors"]]
    dropped = [d.name for d in finished.study.detectors if d.name not in kept]
    assert dropped == ["stack-greedy"]
    [ran] = finished.provenance["models"][part["models"][0]["name"]]["revisions"]
    assert part["models"][0]["revision"] == ran
    assert part["datasets"] == [{"name": "nq", "limit": 40}]
