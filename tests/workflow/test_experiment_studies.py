"""Studies with seeds, grids, baselines and sweeps, against studies that have none of them."""

import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import Checkout
from server import KEY, answering, completion, running_server

from secondguess import Checker
from secondguess.evaluation import auroc
from secondguess.storage import store

RIGHT = [["w18", "w20"], ["w5"]]  # The tiny model nearly always says one of the first.
QUESTIONS = [
    {"id": f"q{i}", "question": f"w{i % 30} w{i // 30} w{i * 7 % 36}", "answer": RIGHT[i % 2]}
    for i in range(60)
]
PLAIN = ["msp", "se", "ccp", "attention-score", {"name": "saplma", "epochs": 1}]
PLUGIN = """
from secondguess.detectors import detector

@detector
def size(hidden_states, layer=2):
    return abs(hidden_states[:, layer]).mean()
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_models):
    checkout = Checkout(tmp_path_factory.mktemp("experiments"), tiny_models)
    checkout.write_questions(QUESTIONS)
    checkout.study |= {"limit": 60, "shard_size": 60, "labels": ["contains"]}
    checkout.study |= {"sampling": {"samples": 4, "max_new_tokens": 3, "temperature": 1}}
    checkout.study["detectors"] = [*PLAIN, {"name": "ppl-aic", "grid": {"layer": [1, 4]}}]
    checkout.study["detectors"].append({"name": "size", "path": "mine.py"})
    checkout.study["detectors"].append({"name": "probe", "grid": {"layer": [1, 2]}})
    (checkout.folder / "mine.py").write_text(PLUGIN)
    checkout.study["sweeps"] = {"samples": [2, 4], "layers": "all", "top_k": [1]}
    checkout.run(seeds=[2, 1], baselines=["ccp", "probe"])
    shutil.copy(checkout.folder / "study.yaml", checkout.folder / "mine.yaml")
    return checkout


def test_a_seed_gives_what_a_study_with_it_alone_does(finished, tmp_path, tiny_models):
    by_seed = dict(iter(finished.frame("seed_metrics.csv").groupby("seed", sort=False)))
    assert [*by_seed] == [2, 1]
    first, second = (rows.drop(columns="seed").reset_index(drop=True) for rows in by_seed.values())
    pd.testing.assert_frame_equal(first, finished.frame("metrics.csv"))

    alone = Checkout(tmp_path, tiny_models)
    alone.write_questions(QUESTIONS)
    alone.study = finished.study
    (alone.folder / "mine.py").write_text(PLUGIN)
    alone.run("results/mine/metrics.csv", seed=1)
    pd.testing.assert_frame_equal(second, alone.frame("metrics.csv"), atol=1e-6)

    means = finished.frame("mean_metrics.csv").query("metric == 'auroc'").set_index("detector")
    both = pd.concat([first, second]).query("metric == 'auroc'").groupby("detector")["value"]
    assert np.allclose(means.loc[both.mean().index, ["value", "sd"]], both.agg(["mean", "std"]))
    probes = {"probe-layer=1", "probe-layer=2", "probe-chosen"}
    assert {*means.query("sd < 1e-9").index} == {"msp", "ccp", "attention-score", "size", *probes}


def test_a_further_seed_computes_only_what_reads_samples(finished):
    def times_computed(signal):
        files = (finished.folder / "results/work/signals").glob(f"{signal}_*/*/*.parquet")
        rows = [row for file in files for row in store.read_column([file], "origin")]
        return sum(row["seconds"] > 0 for row in rows) / len(QUESTIONS)

    assert [*map(times_computed, ("alternatives", "inspection", "model-features"))] == [1, 1, 1]
    assert times_computed("clusters") == 4  # for two seeds, two samples and another top-k
    models = {"sample_answers", "inspect_answers", "compare_answers", "label_lexical"}
    assert not models & {*finished.planned(name="single", seed=1, sweeps={})}


def test_sweeps_draw_the_detectors_that_a_setting_applies_to(finished):
    sweeps, scores = finished.frame("sweeps.parquet"), finished.frame("scores.parquet")
    curves = sweeps.groupby(["axis", "detector"])["setting"].agg(lambda x: sorted({*x})).to_dict()
    assert curves == {
        **{("samples", name): [2, 4] for name in ("se", "ppl-aic-layer=1", "ppl-aic-layer=4")},
        **{("layers", name): [0, 1, 2, 3, 4] for name in ("saplma", "ppl-aic-layer=1", "size")},
        ("layers", "probe-layer=1"): [0, 1, 2, 3, 4],
        **{("top_k", name): [1] for name in ("se", "ppl-aic-layer=1", "ppl-aic-layer=4")},
        ("layers", "attention-score"): [0, 1, 2, 3],
    }
    for axis, setting, swept, main in (
        ("samples", 4, "se", "se"),
        ("layers", 2, "saplma", "saplma"),
        ("layers", 2, "size", "size"),
        ("layers", 2, "attention-score", "attention-score"),
        ("layers", 4, "ppl-aic-layer=1", "ppl-aic-layer=4"),
    ):
        curve = sweeps[(sweeps["axis"] == axis) & (sweeps["detector"] == swept)]
        expected = scores["score"][scores["detector"] == main]
        for value, rows in curve.groupby("setting"):
            assert np.allclose(rows["score"], expected, equal_nan=True) == (value == setting)
    # With one token to choose from, the four samples are one answer, whose probability SE counts
    # four times. That is the greedy answer, unless the repetition penalty leads away from it.
    narrow = sweeps.query("axis == 'top_k' and detector == 'se'")["score"].to_numpy()
    assert np.isclose(narrow + np.log(4), scores.query("detector == 'msp'")["score"]).sum() >= 5


def test_a_grid_has_its_plot_its_tests_and_its_checker(finished):
    assert (finished.folder / "paper_figures/mine/ablation.pdf").exists()
    tests = finished.frame("mean_comparisons.csv").query("metric == 'auroc'")
    assert {*tests.query("detector == 'ppl-aic-chosen'")["baseline"]} == {
        "msp",
        "ccp",
        "probe-chosen",
    }
    best = finished.frame("grid_choices.csv").query("grid == 'ppl-aic'")
    best = best["detector"][best["best"].astype(str) == "True"].item()
    checker = Checker.from_study(finished.folder / "mine.yaml", detector="ppl-aic")
    [result] = checker.ask({"id": "q0", "question": QUESTIONS[0]["question"]})
    scores = finished.frame("scores.parquet").set_index(["detector", "id"])["score"]
    assert result.scores == pytest.approx({best: scores[best, "q0"]}, rel=1e-4)


def test_a_server_that_changes_its_answer_gets_that_answer_labelled(checkout, monkeypatch):
    def fickle(body):
        """A third of the greedy answers are doubtful and wrong, by the request's seed."""
        if body["temperature"] or body["seed"] % 3:
            return answering(body)
        return completion(["w33", " w0", ""], [-9.0, -0.5, -0.01], tops=True)

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    checkout.study |= {"limit": 12, "shard_size": 12, "seeds": [0, 1]}
    target = "results/mine/seed_metrics.csv"
    with running_server() as server:
        server.reply = fickle
        checkout.study["models"] = [{"name": "served", "endpoint": server.url}]
        checkout.run(target, detectors=["msp"])
        assert len(server.bodies) == 12 * 5  # No detector reads samples, so one seed is asked.
        checkout.run(target, detectors=["msp", "ccp", "lexical-similarity"])
        assert len(server.bodies) == 2 * 12 * 5

    labels, scores = checkout.frame("seed_labels.parquet"), checkout.frame("seed_scores.parquet")
    rows = labels.merge(scores.query("detector == 'msp'"), on=["seed", "id"])
    is_fickle = np.isclose(rows["score"], 9.5)
    assert (rows["wrong"] == is_fickle | (rows["id"].str[1:].astype(int) % 2 == 1)).all()
    assert (rows.groupby("id")["wrong"].nunique() == 2).any()
    found = checkout.frame("seed_metrics.csv").query("metric == 'auroc' and detector == 'msp'")
    expected = [auroc(own["wrong"], own["score"]) for _, own in rows.groupby("seed")]
    assert found["value"].tolist() == pytest.approx(expected)
