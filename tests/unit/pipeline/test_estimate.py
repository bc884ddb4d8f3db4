"""What a run says of its cost before it starts."""

import pytest

from secondguess.pipeline.estimate import described, estimate
from secondguess.pipeline.planner import plan_study


@pytest.fixture(autouse=True)
def nothing_downloaded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SECONDGUESS_DATA_DIR", raising=False)


def estimated(model="owner/model-360M", due=lambda shard: True, gpu=False, **study):
    usual = {"name": "x", "models": [model], "datasets": ["nq"], "detectors": ["aic"]}
    return estimate(plan_study(usual | {"limit": 1000} | study), due, gpu)


def test_its_tokens_are_counted_from_a_files_lengths_and_the_tasks_usual_answer(tmp_path):
    (tmp_path / "a.csv").write_text("question\n" + "x" * 40 + "\n" + "y" * 120 + "\n")
    found = estimated(datasets=["a.csv"], sampling={"samples": 4})
    # Each question: 80 / 4 tokens, 10 of the chat template, 5.2 greedy and 4 x 3.5 sampled.
    assert found.tokens == pytest.approx(2 * 49.2)
    assert found.bytes == pytest.approx(2 * 400 * 19.2)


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
