"""From planted scores to comparisons, findings, tables and the report's words."""

import pickle
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from builders import resolved
from conftest import ROOT
from pages import words
from scipy.stats import norm

from secondguess.evaluation.abstention import abstention_frame
from secondguess.evaluation.biases import lengths_frame
from secondguess.evaluation.bootstrap import Estimate, holm
from secondguess.evaluation.pairs import line_up
from secondguess.evaluation.recommendation import recommendations_frame
from secondguess.evaluation.selective import selective_frame
from secondguess.evaluation.stage import evaluate
from secondguess.evaluation.sweeps import sweep_metrics_frame
from secondguess.evaluation.threshold import thresholds_frame
from secondguess.papers.aic import findings
from secondguess.papers.aic.correlation import correlations_frame
from secondguess.papers.aic.published import published_frame
from secondguess.pipeline.metadata import metadata_of
from secondguess.report import advice, by_task, latex, page, style
from secondguess.report.registry import (
    FIGURES,
    TABLES,
    figure_names,
)
from secondguess.report.results import Results
from secondguess.storage import store
from secondguess.study import collect
from secondguess.tasks.registry import TASKS

LLAMA, COUNT = "meta-llama/Llama-3.1-8B-Instruct", 300
# How far each detector puts wrong answers above right ones, for the small and the large model.
SHIFTS = {
    "length": (-1, -1),
    "msp": (1, 1),
    "ppl": (0.3, 1),
    "ppl-aic": (2, 1),
    "energy": (1.5, 1.5),
    "energy-aic": (1, 0.5),
    "aic": (1, 1),
}
METADATA = metadata_of(
    resolved(
        {
            "name": "planted",
            "models": ["owner/small", {"name": "large", "path": LLAMA}],
            "datasets": ["nq", {"name": "all-right", "path": "x.csv"}],
            "detectors": list(SHIFTS),
            "labels": ["rouge"],
            "sweeps": {"model": "large", "thresholds": {"rouge": [0.3, 0.5]}},
        }
    )
)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    random, scores, labels = np.random.default_rng(0), [], []
    for size, model in enumerate(METADATA.models):
        for dataset in METADATA.datasets:
            place = {"model": model, "dataset": dataset, "id": [f"q{i}" for i in range(COUNT)]}
            wrong, noise = (
                (random.random(COUNT) < 0.5) & (dataset == "nq"),
                random.normal(size=COUNT),
            )
            labels.append(
                pd.DataFrame(place | {"label": "rouge", "quality": 1.0 - wrong, "wrong": wrong})
            )
            for name, shifts in SHIFTS.items():
                score = shifts[size] * wrong + noise
                score[0] = np.nan if name == "energy" else score[0]
                scores.append(pd.DataFrame(place | {"detector": name, "score": score}))
    scores, labels, sweeps = pd.concat(scores), pd.concat(labels), collect.sweeps([])
    pairs = list(line_up(METADATA, scores, labels))
    evaluated = evaluate(METADATA, pairs)
    models = pd.DataFrame({"model": list(METADATA.models), "parameters": [1, 8]})
    metrics, swept = (
        evaluated["metrics"],
        sweep_metrics_frame(METADATA, pairs, sweeps),
    )
    theirs = [store.read_frame(ROOT / f"config/published/aic_table{n}.csv") for n in (3, 4)]
    places = labels[["model", "dataset", "id"]]
    stats = places.assign(truncated=True, truncated_samples=2, empty_samples=1)
    costs = metrics[["model", "dataset", "detector"]].assign(decoded_tokens=5, helper_inputs=0)
    frames = {
        "scores.parquet": scores,
        "labels.parquet": labels,
        "answers.parquet": places.assign(
            question="<b>Q</b>",
            answer=r"<script>\input{x}",
            samples=[["<script>", "", "<script>"]] * len(places),
            references=[["R"]] * len(places),
        ),
        "answer_stats.parquet": stats,
        "costs.csv": costs,
        "recommendations.csv": recommendations_frame(METADATA, pairs, costs, stats),
        "abstention.csv": abstention_frame(METADATA, pairs, scores[:0]),
        **{f"{name}.csv": frame for name, frame in evaluated.items()},
        "lengths.csv": lengths_frame(METADATA, pairs, places.assign(greedy_tokens=1)),
        "selective.csv": selective_frame(METADATA, pairs),
        "correlations.csv": correlations_frame(METADATA, pairs),
        "thresholds.csv": thresholds_frame(METADATA, pairs, scores),
        "sweep_metrics.csv": swept,
        "paper_claims.csv": findings.findings_frame(METADATA, pairs, sweeps, models),
        "published.csv": published_frame(METADATA, *theirs, metrics, swept),
    }
    folder = tmp_path_factory.mktemp("results")
    for name, frame in frames.items():
        store.write_frame(folder / name, frame)
    store.write_json(folder / "provenance.json", {"data": {}, "models": {}, "hardware": []})
    files = {path.stem: str(path) for path in folder.iterdir()}
    found = Results(
        METADATA, files | {"pictures": [folder / f"{name}.png" for name in figure_names(METADATA)]}
    )
    for name in figure_names(METADATA):
        with style.styled():
            style.save(FIGURES[name].build(found), folder / f"{name}.pdf", folder / f"{name}.png")
    return found


def test_aurocs_are_the_planted_ones_and_one_class_says_why(results):
    for row in results.rows(
        "metrics", metric="auroc", model="owner/small", dataset="nq"
    ).itertuples():
        assert row.value == pytest.approx(norm.cdf(SHIFTS[row.detector][0] / 2**0.5), abs=0.08)
    assert results.rows("metrics", metric="auroc", dataset="all-right")["value"].isna().all()
    assert f"0 wrong of {COUNT}" in latex.table_file(results, "table3")


@pytest.mark.parametrize("metric", ["auroc", "prr", "prr_full", "pr_auc", "risk_area", "ece"])
def test_comparisons_have_two_families_each_with_its_own_correction(results, metric):
    rows = results.rows("comparisons", metric=metric, model="large", dataset="nq")
    pairs = {
        family: list(zip(r["detector"], r["baseline"], strict=True))
        for family, r in rows.groupby("family")
    }
    assert pairs["coupling"] == [("ppl-aic", "ppl"), ("energy-aic", "energy")]
    assert pairs["msp"] == [(name, "msp") for name in SHIFTS if name != "msp"]
    for _, family in rows.groupby("family"):
        np.testing.assert_allclose(family["p_value"], holm(family["p_raw"]), rtol=1e-6)
    assert rows.iloc[0][["difference", "p_value"]].tolist() == [0, 1]


def test_table_3_marks_the_best_the_second_and_the_gains_that_hold(results):
    [table] = TABLES["table3"].build(results)
    cells = {row[0].text: row[1] for row in table.sections[0].rows}
    assert (cells["PPL-AIC"].rank, cells["PPL-AIC"].marks) == ("best", "†△")
    assert (cells["Energy"].rank, cells["Energy"].marks) == ("second", "")
    assert (cells["Energy-AIC"].rank, cells["Energy-AIC"].marks) == (None, "▽")
    text = latex.table_file(results, "table3")
    assert rf"\textbf{{{cells['PPL-AIC'].text}}}" in text
    assert rf"\underline{{{cells['Energy'].text}}}" in text


def test_r_is_of_aic_and_not_of_its_score(results):
    assert results.row("correlations", model="large", dataset="nq", detector="ppl")[
        "r"
    ] == pytest.approx(-1)


def test_the_thresholds_precision_recall_and_coverage(results):
    place = {"model": "large", "dataset": "nq"}
    row = results.row("thresholds", detector="energy", **place)
    score = results.rows("scores", detector="energy", **place)["score"].to_numpy()
    wrong = results.rows("labels", **place)["wrong"].to_numpy()
    flagged = np.isnan(score) | (score > row["threshold"] + 1e-8)
    hits = (flagged & wrong).sum()
    expected = [hits / flagged.sum(), hits / wrong.sum(), 1 - flagged.mean()]
    assert row[["precision", "recall", "coverage"]].tolist() == pytest.approx(expected)


def test_published_numbers_are_compared_only_for_the_same_model(results):
    ours = results.row("metrics", model="large", dataset="nq", detector="ppl")
    row = results.row(
        "published", table=3, model=LLAMA, dataset="nq", detector="ppl", label="rouge"
    )
    assert (row["published"], row["difference"]) == pytest.approx((0.73, ours["value"] - 0.73))
    assert row["in_interval"] == (ours["low"] <= 0.73 <= ours["high"])
    compared = results.rows("published").dropna(subset="value")
    assert set(compared[["model", "dataset", "label"]].itertuples(index=False)) == {
        (LLAMA, "nq", "rouge")
    }
    assert set(compared["in_interval"]) == {True, False}
    beside, apart, table4 = TABLES["published"].build(results)
    assert [section.title for section in beside.sections] == [LLAMA]
    assert "worked examples" in beside.caption
    assert "not reproduced" in apart.title
    assert "? marks a doubtful cell" in apart.caption
    assert table4.title == "Published Table 4 beside ours"


def test_findings_follow_the_planted_effects(results):
    verdicts = results.rows("paper_claims")["verdict"].tolist()
    assert verdicts[:5] == [
        "supported",
        "contradicted",
        "inconclusive",
        "supported",
        "contradicted",
    ]
    assert set(results.rows("paper_claims")["numbers"][5:]) == {"Not measured in this study."}


def curve(values, spread=0.001):
    random = np.random.default_rng(0)
    return {x: {"aic": Estimate(v, random.normal(v, spread, 2000))} for x, v in values.items()}


@pytest.mark.parametrize(
    ("judge", "supporting", "contradicting"),
    [
        (
            findings.samples_saturate,
            {5: 0.7, 15: 0.75, 25: 0.752},
            {5: 0.7, 15: 0.72, 25: 0.75},
        ),
        (
            findings.middle_layers_best,
            {0: 1, 1: 0.7, 2: 0.8, 3: 0.7},
            {1: 0.7, 2: 0.75, 3: 0.8},
        ),
        (
            lambda c: findings.setting_matters(c, "", claimed=True),
            {1: 0.8, 2: 0.7},
            {1: 0.8, 2: 0.8},
        ),
        (
            lambda c: findings.setting_matters(c, "", claimed=False),
            {1: 0.8, 2: 0.8},
            {1: 0.8, 2: 0.7},
        ),
    ],
)
def test_each_sweep_finding_can_get_each_verdict(judge, supporting, contradicting):
    assert judge(curve(supporting)).verdict == "supported"
    assert judge(curve(contradicting)).verdict == "contradicted"
    assert judge(curve(supporting, spread=0.2)).verdict == "inconclusive"


def test_weak_correlation_needs_every_interval_inside():
    def verdict(*values):
        return findings.weak_correlation([curve({0: r}, 0.03)[0]["aic"] for r in values]).verdict

    assert [verdict(0.1, -0.2), verdict(0.1, -0.37), verdict(0.1, -0.6)] == [
        "supported",
        "inconclusive",
        "contradicted",
    ]


def test_the_page_opens_with_the_answer_and_gives_every_warning(results):
    html = page.report(results)
    assert "Use PPL-AIC." in words(html.partition("<table")[0])
    assert "The AIC paper's claims" in words(html)  # since the study is on the paper's NQ
    warned = " ".join(advice.warnings(results)["large on NQ"])
    for expected in (
        "worse than chance (signs are never flipped): Length.",
        "AIC, MSP, PPL, PPL-AIC rank the answers identically",
        "most uncertain: Energy 1.",
        f"{COUNT} of {COUNT} answers and {2 * COUNT} samples were cut off",
        f"{COUNT} empty samples",
    ):
        assert expected in warned
    assert r"&lt;script&gt;\input{x}" in html
    assert "<script>" not in html
    assert "<b>Q" not in html


def test_confident_mistakes_are_the_wrong_answers_with_the_lowest_scores(results):
    place = {"model": "owner/small", "dataset": "nq"}
    scores = results.rows("scores", detector="ppl-aic", **place)["score"].to_numpy()
    expected = np.sort(scores[results.rows("labels", **place)["wrong"].to_numpy()])[:5]
    detector, rows = advice.confident_mistakes(results, "owner/small")
    assert (detector, [row["score"] for row in rows]) == ("PPL-AIC", list(expected))


NEW_TABLE = """
from secondguess.report.registry import table
from secondguess.report.table import Cell, Section, Table

@table()
def counts(results):
    row = [Cell(f"{len(results.rows('scores'))} scores")]
    return [Table("Counts", "How much was scored.", ["Count"], [Section("", [row])])]
"""
RENDER = """
import pickle, sys
import secondguess.report
secondguess.report.__path__.append(sys.argv[1])
from secondguess.report import latex, page
results = pickle.load(sys.stdin.buffer)
print(latex.paper(results), page.report(results))
"""


def test_one_new_file_puts_a_table_last_in_the_paper_and_on_the_page(results, tmp_path):
    (tmp_path / "counts.py").write_text(NEW_TABLE)
    command = [sys.executable, "-X", "utf8", "-c", RENDER, tmp_path]
    output = subprocess.check_output(command, input=pickle.dumps(results)).decode()
    tables = re.findall(r"\\input\{(\w+)\.tex\}", output.split("\n\\clearpage")[0])
    assert tables[-2:] == ["published", "counts"]
    assert f">{len(results.rows('scores'))} scores<" in output


def test_a_newly_registered_task_gets_its_own_column_and_section(results, monkeypatch):
    tasks = {**TASKS, "algebra": replace(TASKS["qa"], title="Algebra")}
    monkeypatch.setattr(by_task, "TASKS", tasks)
    metadata = METADATA.model_copy(update={"tasks": {"nq": "qa", "all-right": "algebra"}})
    pairs = list(line_up(metadata, results.rows("scores"), results.rows("labels")))
    path = results.files["task_metrics"].replace("task_metrics", "two_tasks")
    store.write_frame(path, evaluate(metadata, pairs)["task_metrics"])
    renamed = Results(metadata, results.files | {"task_metrics": path})
    [metrics] = TABLES["other_metrics"].build(renamed)
    assert [section.title for section in metrics.sections[:2]] == ["small, Algebra", "small, QA"]
    columns = by_task.prr_by_task(renamed, "", ["msp"]).columns
    assert columns == ["Detector", "Algebra", "QA", "Algebra", "QA", "Mean", "Cost"]


def test_latex_escaping():
    assert latex.escape(r"a_b&c% \input{x} -1.5 a--b 北") == (
        r"a\_b\&c\% \textbackslash{}input\{x\} \ensuremath{-}1.5 a{-}-b {[U+5317]}"
    )
