"""What a run says of its cost before it starts."""

import pytest
from conftest import ROOT

from secondguess import store
from secondguess.planning.estimate import described, estimate
from secondguess.planning.plan import Plan


@pytest.fixture(autouse=True)
def nothing_downloaded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SECONDGUESS_DATA_DIR", raising=False)


def estimated(model="owner/model-360M", due=lambda shard: True, gpu=False, **study):
    usual = {"name": "x", "models": [model], "datasets": ["nq"], "detectors": ["aic"]}
    return estimate(Plan(usual | {"limit": 1000} | study), due, gpu)


def test_its_tokens_are_those_of_the_committed_study():
    measured = store.read_frame(ROOT / "results/small/answer_stats.parquet")
    sampled = (measured["tree_tokens"] - measured["greedy_tokens"]).mean()
    greedy = estimated(sampling={"samples": 0}, detectors=["msp"])
    assert (estimated().tokens - greedy.tokens) / 1000 == pytest.approx(sampled, rel=0.05)


def test_it_follows_the_questions_the_model_and_the_helpers():
    usual, double = estimated(), estimated(limit=2000)
    assert (double.jobs, double.bytes) == (8, pytest.approx(2 * usual.bytes))
    assert estimated("owner/model-3.6B").processor == pytest.approx(10 * usual.processor)
    assert estimated(detectors=["aic", "se"]).processor > 1.5 * usual.processor
    assert estimated(sampling={"adaptive": True}).tokens < 0.7 * usual.tokens
    assert "GPU, whose speed is assumed" in described(estimated(gpu=True), 2)


def test_finished_shards_cost_nothing():
    assert estimated(due=lambda shard: shard.endswith("/0-250.parquet")).jobs == 1
    assert "anything left" in described(estimated(due=lambda shard: False), 2)
