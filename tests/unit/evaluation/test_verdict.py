"""From planted answers to the recommendation, the deployed threshold and the verdict's words."""

from itertools import permutations
from math import inf, isnan, nan

import numpy as np
import pandas as pd
import pytest
from builders import resolved
from pytest import approx
from scipy.stats import norm

from secondguess.errors import UserError
from secondguess.evaluation import auroc, chance, metrics, prr
from secondguess.evaluation.abstention import abstention_frame, empirical_threshold
from secondguess.evaluation.bootstrap import Bootstrap, Estimate
from secondguess.evaluation.folds import groups_of
from secondguess.evaluation.pairs import line_up
from secondguess.evaluation.recommendation import questions_to_separate, recommendations_frame
from secondguess.evaluation.selective import held_out, selective_frame
from secondguess.evaluation.stage import evaluate
from secondguess.pipeline.metadata import metadata_of
from secondguess.report.results import Results
from secondguess.report.verdict import as_text, verdicts
from secondguess.storage import store

COSTS = {"length": 5, "msp": 5, "ppl": 5, "se": 90}
WRONG = np.arange(300) % 5 < 2


@pytest.fixture(autouse=True)
def fewer_resamples(monkeypatch):
    monkeypatch.setattr("secondguess.evaluation.bootstrap.RESAMPLES", 200)


def noisy(shift, seed=0):
    return shift * WRONG + np.random.default_rng(seed).normal(size=len(WRONG))


def lined_up(wrong, scores, *, status="answered", questions=None, **keys):
    study = {"name": "s", "models": ["m"], "datasets": ["d.csv"], "labels": ["contains"]}
    metadata = metadata_of(resolved(study | {"detectors": [*scores]} | keys))
    ids = [f"{row:04}" for row in range(len(wrong))]
    place = pd.DataFrame({"model": "m", "dataset": "d", "id": ids})
    groups = groups_of(ids, ((str(text), "") for text in questions or ids))
    labels = place.assign(
        label="contains", quality=1.0 - wrong, wrong=wrong, status=status, group=groups
    )
    long = pd.concat(place.assign(detector=name, score=own) for name, own in scores.items())
    return metadata, [*line_up(metadata, long, labels)], long, labels


@pytest.fixture
def judged(tmp_path):
    def judge(wrong, scores, words=(1, 1), **keys):
        metadata, pairs, long, labels = lined_up(wrong, scores, **keys)
        stats = labels.assign(truncated=False, answer_words=words[0], reference_words=words[1])
        costs = long[["model", "dataset", "detector"]].drop_duplicates()
        costs = costs.assign(decoded_tokens=costs["detector"].map(COSTS), helper_inputs=0)
        frames = evaluate(metadata, pairs) | {
            "recommendations": recommendations_frame(metadata, pairs, costs, stats),
            "abstention": abstention_frame(metadata, pairs, long[:0]),
            "selective": selective_frame(metadata, pairs),
            "answer_stats": stats,
            "costs": costs,
        }
        for name, frame in frames.items():
            store.write_frame(tmp_path / f"{name}.csv", frame)
        results = Results(metadata, {name: tmp_path / f"{name}.csv" for name in frames})
        return results, results.row("recommendations"), as_text(verdicts(results))

    return judge


def test_of_equals_the_cheapest_is_recommended_with_its_own_threshold(judged):
    scores = {"length": noisy(0, 1), "msp": 10 * noisy(2.5), "se": noisy(2.5)}
    scores["se"][np.where(WRONG, scores["se"], inf).argmin()] = 9  # It catches one more.
    results, row, text = judged(WRONG, scores)
    assert row[["detector", "best", "rival", "beats_length"]].tolist() == ["msp", "se", "msp", True]
    assert row["value"] == approx(auroc(WRONG, scores["msp"]))
    assert row["threshold"] == results.row("selective", detector="msp", target=0.2)["threshold"]
    kept = scores["msp"] < row["threshold"]
    assert text.startswith("m: Use MSP.\n")
    assert f"Answer {kept.mean():.0%} of the questions, and {WRONG[kept].mean():.0%} of" in text
    assert "down from 40%" in text
    assert "at most 20% of the kept answers" in text
    assert f"About {row['more_questions']:,.0f} more questions would separate SE and MSP" in text


def test_a_clear_lead_is_recommended_whatever_it_costs(judged):
    _, row, text = judged(WRONG, {"msp": noisy(0.8), "se": noisy(2.5, 1)})
    assert row["detector"] == "se"
    assert "It beats every other detector" in text


def test_noise_is_not_recommended(judged):
    _, row, text = judged(WRONG, {name: noisy(0, seed) for seed, name in enumerate(COSTS)})
    assert row[["detector", "value", "threshold"]].isna().all()
    assert text.startswith("m: No detector clearly beats chance.")


def test_wrong_answers_that_are_merely_longer(judged):
    _, row, text = judged(WRONG, {"msp": noisy(2) + 0.1 * noisy(0, 1), "length": noisy(2)})
    assert pd.isna(row["detector"])
    assert row["reason"].startswith("Nothing beats length")
    assert text.startswith("m: Nothing beats length")


@pytest.mark.parametrize(("unanswered", "value", "count"), [("skip", 1, 20), ("wrong", 0.75, 30)])
def test_declined_answers_are_left_out_and_counted(judged, unanswered, value, count):
    status = ["answered"] * 20 + ["declined"] * 10
    scores = {"msp": np.repeat([0.0, 1, 0], 10)}
    results, _, text = judged(np.arange(30) >= 10, scores, status=status, unanswered=unanswered)
    assert results.row("metrics", metric="auroc")[["value", "n"]].tolist() == [value, count]
    assert "10 of 30 answers are no attempt (10 declined)" in text


def test_a_declined_answer_counts_as_wrong_even_if_its_label_accepts_it():
    status = ["answered", "declined"]
    [pair] = lined_up(np.zeros(2, bool), {"msp": [0, 1.0]}, status=status, unanswered="wrong")[1]
    assert (pair.wrong["contains"].tolist(), pair.quality["contains"].tolist()) == ([0, 1], [1, 0])


@pytest.mark.parametrize("status", ["answered", ["answered", "empty"], "failed"])
def test_two_questions_or_fewer_give_no_interval_and_no_advice(judged, status):
    results, _, text = judged(np.array([False, True]), {"msp": [0, 1.0]}, status=status)
    assert results.rows("metrics")[["low", "high"]].isna().all(axis=None)
    assert text.startswith("m: No detector can be recommended yet.")


def test_a_target_that_is_no_gain_is_not_offered(judged):
    wrong = np.arange(300) % 2 == 0
    results, row, text = judged(wrong, {"msp": 0.3 * wrong + np.arange(300) / 300})
    assert results.rows("selective")["outcome"].tolist() == ["not met", "no gain"]
    assert results.rows("selective")["threshold"].isna().all()
    assert row["detector"] == "msp"
    assert "guarantees nothing" in text


@pytest.mark.parametrize(
    ("wrong", "words", "why"),
    [(np.arange(300) > 8, (1, 1), "calls 291 of 300 wrong"), (WRONG, (2, 40), "about 40 words")],
)
def test_an_unsuited_label_is_in_the_headline(judged, wrong, words, why):
    _, row, text = judged(wrong, {"msp": 2.0 * wrong}, words)
    assert "label looks unsuited" in text.splitlines()[0]
    assert why in row["reason"]


def test_repeating_every_question_changes_no_interval_and_splits_none(judged):
    once = judged(WRONG[:60], {"msp": noisy(1)[:60]})[0].row("metrics", metric="auroc")
    asked = [
        f"{case} {row}{end}" for row in range(60) for case, end in [("Q", "?"), ("q ", "")] * 5
    ]
    repeated = np.repeat(WRONG[:60], 10), {"msp": np.repeat(noisy(1)[:60], 10)}
    results, _, text = judged(*repeated, questions=asked)
    columns = ["value", "low", "high", "n_questions"]
    assert results.row("metrics", metric="auroc")[columns].tolist() == approx([*once[columns]])
    assert "The 600 answers are to 60 distinct questions" in text
    [pair] = lined_up(*repeated, questions=asked)[1]
    for parts in (held_out(pair), pair.folds):
        assert (parts.reshape(60, 10) == parts[::10, None]).all()


def test_another_passage_makes_another_question():
    assert groups_of("abc", [("Who?", "x"), ("Who?", "y"), ("who", "X")]) == ["a", "b", "a"]


def test_resamples_of_unequal_size_equal_the_repeated_rows():
    random = np.random.default_rng(0)
    quality, score, weights = random.random(9), random.random(9), random.integers(4, size=(6, 9))
    for row, found in zip(
        weights, metrics.kept_quality(quality, score, 1.0 * weights), strict=True
    ):
        ordered = np.repeat(quality, row)[np.argsort(np.repeat(score, row))]
        sizes = np.ceil(np.arange(1, 10) * len(ordered) / 9).astype(int)
        assert found == approx([ordered[:size].mean() for size in sizes])


def test_five_wrong_answers_to_one_question_are_one():
    wrong = np.arange(25) < 5
    assert Bootstrap(25, 0, "d").is_varied(wrong)
    assert not Bootstrap(5, 0, "d").of(np.arange(25) // 5).is_varied(wrong)


@pytest.mark.parametrize("metric", ["auroc", "prr"])
def test_the_shuffled_statistic_is_the_metric(metric):
    score = np.where(np.arange(300) % 50, noisy(1).round(1), nan)
    [pair] = lined_up(WRONG, {"msp": score})[1]
    lead = chance.label_terms(metric, pair, "contains") @ chance.rank_weights(metric, score)
    assert lead == approx(auroc(WRONG, score) - 0.5 if metric == "auroc" else prr(~WRONG, score))


def test_p_values_equal_those_of_all_permutations():
    wrong, scores = np.arange(7) < 3, {"msp": [6, 5, 2, 4, 3, 1, 0], "ppl": [0, 6, 1, 5, 2, 4, 3]}
    metadata, [pair], *_ = lined_up(wrong, {name: 1.0 * np.array(s) for name, s in scores.items()})
    best = [max(auroc(order, s) for s in scores.values()) for order in {*permutations(wrong)}]
    exact = [np.mean(np.array(best) >= auroc(wrong, s) - 1e-9) for s in scores.values()]
    assert chance.p_values(metadata, [(pair, ["contains"])]) == approx(exact, abs=0.07)


def test_a_right_and_a_wrong_answer_to_each_question_can_beat_chance(judged):
    wrong, asked = np.arange(80) % 2 == 1, [row // 2 + 1 for row in range(80)]
    assert (
        judged(wrong, {"msp": 2 * wrong + noisy(0)[:80]}, questions=asked)[1]["detector"] == "msp"
    )


def test_more_questions_by_hand():
    gap = Estimate(0.02, 0.02 * np.array([-1, 1]) / np.sqrt(2))  # one standard error
    assert (norm.isf(0.05) + norm.ppf(0.8)) ** 2 == approx(6.18, abs=0.01)
    assert questions_to_separate(gap, 100, detectors=2) == 520
    assert questions_to_separate(gap - gap, 100, detectors=2) == inf


@pytest.mark.parametrize(
    ("rule", "target", "expected"),
    [
        ("coverage", 0.5, 4),  # keeps 1, 2 and both 3s
        ("coverage", 0.25, 3),
        ("coverage", 1, nan),  # the undefined score is never kept
        ("recall", 0.5, 6),
        ("recall", 0.75, 4),
        ("recall", 1, 2),
        ("precision", 0.75, 4),
        ("precision", 1, 6),
        ("precision", 0.5, 1),
    ],
)
def test_thresholds_by_precision_recall_and_coverage(rule, target, expected):
    score = np.array([1, 2, 3, 3, 4, 5, 6, nan])
    wrong = np.array([0, 1, 0, 0, 1, 0, 1, 1], bool)
    found = empirical_threshold(wrong, score, rule, target)
    assert found == expected or (isnan(found) and isnan(expected))


def test_a_study_deploys_its_goal(judged):
    results, row, text = judged(WRONG, {"msp": noisy(2)}, selective={"recall": 0.9})
    assert (noisy(2)[WRONG] >= row["threshold"]).mean() == approx(0.9)
    assert results.row("abstention")[["rule", "recall"]].tolist() == ["recall", approx(0.9)]
    assert "chosen for a recall of 90%" in text
    with pytest.raises(UserError, match="cannot follow precision and recall"):
        judged(WRONG, {"msp": noisy(2)}, selective={"recall": 0.9, "precision": 0.9})


def test_a_model_that_the_user_named_keeps_its_name():
    models = [{"name": "GPT-4 w/ RAG", "answers": "said"}, "owner/small"]
    study = {"name": "s", "models": models, "datasets": ["d.csv"], "detectors": ["length"]}
    metadata = metadata_of(resolved(study))
    assert [*map(metadata.short, metadata.models)] == ["GPT-4 w/ RAG", "small"]
