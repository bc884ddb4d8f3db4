"""Means over seeds, grids' chosen variants and baselines, on planted scores."""

from runpy import run_path

import numpy as np
import pandas as pd
import pytest
from builders import resolved
from conftest import ROOT
from scipy import stats

from secondguess.evaluation import auroc
from secondguess.evaluation.bootstrap import Bootstrap
from secondguess.evaluation.comparisons import comparisons_frame, ranking_frame
from secondguess.evaluation.folds import nested_scores
from secondguess.evaluation.grids import ChosenVariant
from secondguess.evaluation.means import mean_frames
from secondguess.evaluation.pairs import line_up
from secondguess.evaluation.recommendation import recommendations_frame
from secondguess.evaluation.seeds import over_seeds
from secondguess.evaluation.sweeps import sweep_metrics_frame
from secondguess.pipeline.metadata import metadata_of

COUNT = 120
IDS = [f"q{number}" for number in range(COUNT)]
WRONG = np.arange(COUNT) % 2 == 1
GRID = {"name": "aic", "grid": {"layer": [1, 2, 3]}}
VARIANTS = [f"aic-layer={layer}" for layer in (1, 2, 3)]


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr("secondguess.evaluation.bootstrap.RESAMPLES", 200)


def study(**keys):
    given = {"name": "x", "models": ["a/m"], "datasets": ["nq"], "labels": ["rouge"]}
    return metadata_of(resolved(given | keys))


def frames(scores, declined=(), **more):
    """`scores` may be shorter than the questions, as those of a detector with a `limit` are."""
    place = {"model": "a/m", "dataset": "nq", **more}
    long = pd.concat(
        pd.DataFrame(place | {"id": IDS[: len(score)], "detector": name, "score": score})
        for name, score in scores.items()
    )
    labels = pd.DataFrame(place | {"id": IDS, "label": "rouge", "wrong": WRONG})
    status = np.where(labels.index.isin(declined), "declined", "answered")
    return long, labels.assign(quality=1.0 - WRONG, status=status)


def noisy(skill, seed):
    return skill * WRONG + np.random.default_rng(seed).normal(size=COUNT)


def test_the_interval_over_seeds_is_that_of_crossed_random_effects():
    """For a mean, the analysis of variance gives the variance without any resampling."""
    random = np.random.default_rng(0)
    table = random.normal(size=400) + random.normal(size=(3, 400)) + [[-0.1], [0], [0.15]]
    residuals = table - table.mean(0) - table.mean(1, keepdims=True) + table.mean()
    excess = (table.mean(1).var(ddof=1) - (residuals**2).sum() / (2 * 399) / 400) / 3
    variance = table.mean(0).var(ddof=1) / 400 + excess
    freedom = 2 * (variance / excess) ** 2

    bootstrap = Bootstrap(400, 0, "d")
    found = over_seeds([bootstrap.mean(row) for row in table])
    assert found.error == pytest.approx(variance**0.5, rel=0.05)
    low, high = found.interval
    assert high - low == pytest.approx(2 * stats.t.ppf(0.975, freedom) * variance**0.5, rel=0.1)
    p_value = 2 * stats.t.sf(abs(table.mean()) / variance**0.5, freedom)
    assert found.p_value == pytest.approx(p_value, abs=0.03)


def test_seeds_that_change_nothing_narrow_nothing():
    one = Bootstrap(COUNT, 0, "d").auroc(WRONG, noisy(1, 0))
    for count in (1, 5):
        assert over_seeds([one] * count).interval == pytest.approx(one.interval)
    assert over_seeds([one] * 5).sd == 0


def test_intervals_hold_the_truth_where_the_obvious_ones_do_not(monkeypatch):
    """A quick form of benchmarks/experiments.py, whose rates here have an error of 3 points."""
    monkeypatch.setattr("secondguess.evaluation.bootstrap.RESAMPLES", 2000)
    simulation = run_path(str(ROOT / "benchmarks/experiments.py"))
    rates = simulation["rates"](lambda r: simulation["seed_trial"](r, "skill", 3), 100)
    assert rates["ours"] >= max(0.87, rates["resample both"])
    assert rates["questions only"] < 0.85
    rates = simulation["rates"](lambda r: simulation["grid_trial"](r, "8 useless variants"), 30)
    assert rates["chosen"] >= 0.87
    assert abs(rates["chosen bias"]) < 0.02 < 0.04 < rates["best bias"]
    rates = simulation["rates"](simulation["probe_trial"], 30)
    assert abs(rates["chosen bias"]) < 0.02 < 0.05 < rates["best bias"]


def test_a_nested_score_owes_nothing_to_its_own_fold_or_to_the_one_that_is_tested():
    folds = np.arange(12) % 5

    def unseen(pair):
        """Spell the two folds that the fit lacks in binary."""
        return np.full(np.isin(folds, pair).sum(), 2 ** pair[0] + 2 ** pair[1])

    expected = [[np.nan if own == k else 2**own + 2**k for own in folds] for k in range(5)]
    np.testing.assert_array_equal(nested_scores(folds, unseen), expected)


def test_the_chosen_variant_is_what_a_plain_loop_gives_on_any_scales():
    metadata = study(detectors=[GRID])
    scores = {name: noisy(0.5, number) for number, name in enumerate(VARIANTS)}
    scaled = {name: 1000**n * (scores[name] + n) for n, name in enumerate(VARIANTS)}
    [pair] = line_up(metadata, *frames(scaled))
    chosen = ChosenVariant(metadata.grids[0], pair, "rouge", "auroc")

    folds, pooled = pd.Series(pair.folds, pair.scores.index)[IDS].to_numpy(), []
    for row, fold in enumerate(folds):
        others = folds != fold
        best = max(scores.values(), key=lambda score: auroc(WRONG[others], score[others]))
        pooled.append((best < best[row]).mean())
    assert len({*chosen.choices}) > 1
    assert chosen.estimate("auroc").value == pytest.approx(auroc(WRONG, pooled))


def test_a_clear_winner_keeps_its_figure_and_the_verdict_says_that_it_was_picked():
    metadata = study(detectors=["msp", GRID])
    scores = {"msp": noisy(0, 9)} | {v: noisy(3 * (n == 1), n) for n, v in enumerate(VARIANTS)}
    found = mean_frames(metadata, *frames(scores))
    rows = found["mean_metrics"].set_index(["detector", "metric"])[["value", "low", "high"]]
    for metric in ("auroc", "prr", "pr_auc"):
        assert np.allclose(rows.loc["aic-chosen", metric], rows.loc[VARIANTS[1], metric])
    assert found["grid_choices"]["folds"].tolist() == [0, 5, 0]
    assert found["grid_choices"]["best"].tolist() == [False, True, False]
    assert found["mean_ranking"]["detector"].tolist() == ["aic-chosen", "msp"]

    pairs = [*line_up(metadata, *frames(scores))]
    assert ranking_frame(metadata, pairs)["variant_of"].iloc[0] == "aic"
    costs = pd.DataFrame({"model": "a/m", "detector": [*scores], "decoded_tokens": 1})
    [verdict] = recommendations_frame(metadata, pairs, costs, frames(scores)[1]).itertuples()
    assert "one of 3 variants" in verdict.reason
    assert f"other questions gets {100 * auroc(WRONG, scores[VARIANTS[1]]):.1f}" in verdict.reason


def test_seeds_share_their_resamples_though_they_decline_other_questions():
    """Otherwise the noise of the questions would average out, and intervals be too narrow."""
    metadata = study(detectors=["msp", {"name": "ppl", "limit": 80}], seeds=[0, 1, 2])
    scores = {"msp": noisy(1, 0), "ppl": noisy(1, 1)[:80]}
    each = [frames(scores, declined=[seed], seed=seed) for seed in metadata.seeds]
    several = mean_frames(metadata, *map(pd.concat, zip(*each, strict=True)))
    single = mean_frames(metadata.model_copy(update={"seeds": [0]}), *each[0])
    for name in ("mean_metrics", "mean_comparisons"):
        a, b = (found[name].query("metric == 'auroc'") for found in (several, single))
        assert np.allclose(a["high"] - a["low"], b["high"] - b["low"], rtol=0.2)


def test_a_grid_is_a_rival_by_its_chosen_variant_even_on_fewer_questions():
    metadata = study(detectors=[{"name": "ppl", "limit": 80}, GRID], baselines=["aic"])
    scores = {v: noisy(3 * (n == 1), n) for n, v in enumerate(VARIANTS)} | {"ppl": noisy(1, 5)[:80]}
    found = mean_frames(metadata, *frames(scores))["mean_comparisons"]
    [row] = found.query("metric == 'auroc' and detector == 'ppl'").itertuples()
    gap = auroc(WRONG[:80], scores["ppl"]) - auroc(WRONG[:80], scores[VARIANTS[1]][:80])
    assert (row.baseline, row.difference) == ("aic-chosen", pytest.approx(gap))
    plain = comparisons_frame(metadata, [*line_up(metadata, *frames(scores))])
    assert {*plain["baseline"]} == {*VARIANTS}


def test_every_detector_is_tested_once_against_each_baseline():
    skills = {"msp": 0, "ccp": 1, "ccp-aic": 3, "se": 1}
    metadata = study(detectors=[*skills], baselines=["ccp", "msp"])
    scores = {name: noisy(skill, number) for number, (name, skill) in enumerate(skills.items())}
    found = comparisons_frame(metadata, [*line_up(metadata, *frames(scores))])
    rows = found.query("metric == 'auroc' and baseline == 'ccp'").set_index("detector")
    assert rows["family"].to_dict() == {"ccp-aic": "coupling", "msp": "baseline", "se": "baseline"}
    for name, row in rows.iterrows():
        gap = auroc(WRONG, scores[name]) - auroc(WRONG, scores["ccp"])
        assert row["difference"] == pytest.approx(gap)
    assert (rows["p_value"] < 0.05).to_dict() == {"ccp-aic": True, "msp": True, "se": False}
    assert not found.duplicated(["metric", "detector", "baseline"]).any()


def test_a_variant_that_every_fold_chooses_keeps_its_calibration_error():
    metadata = study(detectors=[GRID])
    scores = dict(zip(VARIANTS, [np.exp(3 * noisy(2, 0)), noisy(0, 1), noisy(0, 2)], strict=True))
    [pair] = line_up(metadata, *frames(scores))
    chosen = ChosenVariant(metadata.grids[0], pair, "rouge", "auroc")
    assert {*chosen.choices} == {VARIANTS[0]}
    assert chosen.estimate("ece").value == pair.estimate("ece", VARIANTS[0], "rouge").value


@pytest.mark.parametrize("unanswered", ["skip", "wrong"])
def test_a_sweep_counts_declined_answers_as_the_main_metrics_do(unanswered):
    metadata = study(detectors=["aic"], sweeps={"samples": [10]}, unanswered=unanswered)
    score = noisy(1, 0)
    scores, labels = frames({"aic": score}, declined=range(40))
    swept = scores.assign(axis="samples", setting=10.0, label="rouge", wrong=WRONG)
    [row] = sweep_metrics_frame(metadata, [*line_up(metadata, scores, labels)], swept).itertuples()
    if unanswered == "skip":
        wrong, score = WRONG[40:], score[40:]
    else:
        wrong = WRONG | (np.arange(COUNT) < 40)
    assert (row.n, row.n_wrong) == (len(wrong), wrong.sum())
    assert row.value == pytest.approx(auroc(wrong, score))


def test_a_detector_is_compared_with_the_base_that_reads_the_same_tokens():
    both = {"grid": {"reasoning": [False, True]}}
    thinking = {"name": "ppl-r", "method": "ppl", "reasoning": True}
    metadata = study(detectors=["ppl", thinking, {"name": "ppl-aic"} | both])
    assert [detector.base for detector in metadata.detectors[2:]] == ["ppl", "ppl-r"]


def test_the_rival_msp_is_the_entry_of_that_name():
    thinking = {"name": "msp-r", "method": "msp", "reasoning": True}
    assert study(detectors=[thinking, "msp"]).named("msp") == "msp"
    assert study(detectors=[thinking, "ppl"]).named("msp") == "msp-r"


def test_null_in_a_grid_is_named_as_the_default_that_it_gives():
    found = study(detectors=[{"name": "aic", "grid": {"layer": [None, 2]}}]).detectors
    assert [(d.name, d.options) for d in found] == [
        ("aic-layer=default", {}),
        ("aic-layer=2", {"layer": 2}),
    ]
