"""The whole workflow on a real model and real helpers, with names and texts that could do harm."""

import csv
import getpass
import json
import re
import subprocess

import numpy as np
import pytest
import torch
from conftest import Checkout, need

from secondguess.data.builtin import DEMO_FILE
from secondguess.data.files import read_questions
from secondguess.evaluation import auroc

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
NAME, DATASET = "a_b&c%", r"\input{x} $1$ <script>é北"
DETECTORS = "length msp ppl energy lne se sar ccp aic aic-printed aic-blackbox eigenscore".split()
DETECTORS += ["ppl-aic", "energy-aic", "ccp-aic"]
COUNT = 12


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_models):
    checkout = Checkout(tmp_path_factory.mktemp("real study"), tiny_models)
    questions = [q for q in read_questions(DEMO_FILE) if "capital of" in q.text][:COUNT]
    with (checkout.folder / "my questions.csv").open("w", newline="") as file:
        rows = [(q.text, q.references[0], "<script>alert(1)</script>") for q in questions]
        csv.writer(file, delimiter=";").writerows([("Question", "Answer 1", "Answer 2"), *rows])
    checkout.study = {
        "name": "mine",
        "models": [{"name": NAME, "path": MODEL, "dtype": "float32"}],
        "datasets": [{"name": DATASET, "path": str(checkout.folder / "my questions.csv")}],
        "sampling": {"samples": 4, "max_new_tokens": 6},
        "detectors": DETECTORS,
        "sweeps": {
            "detectors": ["aic", "ppl-aic", "energy-aic"],
            "thresholds": {"rouge": [0, 0.5]},
            "samples": [2, 4, 6],
            "layers": [1, 15, 30],
            "temperature": [0.5],
        },
    }
    checkout.output = checkout.run()
    return checkout


def test_the_run_ends_with_the_table_and_where_the_files_are(finished):
    ending = finished.output[finished.output.index("Detection (") :]
    assert re.search(r"^PPL-AIC +\d+\.\d", ending, re.MULTILINE)
    assert "results/mine/report.html" in ending
    assert "paper_figures/mine/" in ending


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("answers.parquet", "model dataset id question answer samples references"),
        ("scores.parquet", "model dataset id detector score"),
        ("labels.parquet", "model dataset id label quality wrong"),
        ("metrics.csv", "model dataset detector label metric value low high n n_wrong"),
        (
            "comparisons.csv",
            "model dataset label metric detector baseline difference low high p_value",
        ),
    ],
)
def test_the_files_have_the_promised_columns_and_the_studys_names(finished, name, columns):
    frame = finished.frame(name)
    assert list(frame.columns[: len(columns.split())]) == columns.split()
    assert (set(frame["model"]), set(frame["dataset"])) == ({NAME}, {DATASET})


def test_scores_are_one_row_each_and_the_metrics_follow_from_them(finished):
    scores = finished.frame("scores.parquet").pivot(index="id", columns="detector", values="score")
    wrong = finished.frame("labels.parquet").pivot(index="id", columns="label", values="wrong")
    assert scores.shape == (COUNT, 15)
    assert scores.notna().all(axis=None)
    assert 0 < wrong["rouge"].sum() < COUNT
    for row in finished.frame("metrics.csv").query("metric == 'auroc'").itertuples():
        assert row.value == pytest.approx(auroc(wrong[row.label], scores[row.detector]))
        has_interval = min(row.n_wrong, row.n - row.n_wrong) >= 5
        assert (row.low <= row.value <= row.high) == has_interval
    assert {len(samples) for samples in finished.frame("answers.parquet")["samples"]} == {4}


def test_answers_and_msp_equal_transformers_own(finished):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from secondguess.backends.transformers.prompts import Prompter

    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    msp = finished.frame("scores.parquet").query("detector == 'msp'").set_index("id")["score"]
    for row in finished.frame("answers.parquet")[:3].itertuples():
        prompt = torch.tensor([Prompter(tokenizer, 4).encode(row.question)])
        output = model.generate(
            prompt,
            do_sample=False,
            max_new_tokens=6,
            output_logits=True,
            return_dict_in_generate=True,
        )
        tokens = [t for t in output.sequences[0, prompt.shape[1] :] if t != tokenizer.eos_token_id]
        logprobs = [output.logits[step][0].log_softmax(0)[t] for step, t in enumerate(tokens)]
        assert row.answer == tokenizer.decode(tokens).strip()
        assert msp[row.id] == pytest.approx(-float(sum(logprobs)), abs=1e-3)


def test_each_sweep_passes_through_the_main_result(finished):
    main = finished.frame("scores.parquet").query("detector == 'ppl-aic'")["score"]
    sweeps = finished.frame("sweeps.parquet")
    assert set(sweeps["detector"]) == {"aic", "ppl-aic", "energy-aic"}
    for (axis, setting), rows in sweeps.query("detector == 'ppl-aic'").groupby(["axis", "setting"]):
        is_main = (axis, setting) in {("samples", 4), ("layers", 15), ("temperature", 0.5)}
        assert np.allclose(rows["score"], main, rtol=1e-5) == is_main
    assert len(finished.shards()) == 1


def test_provenance_is_complete_and_names_no_user_or_path(finished):
    text = (finished.folder / "results/mine/provenance.json").read_text()
    record = json.loads(text)
    assert re.fullmatch("[0-9a-f]{40}", record["models"][MODEL]["revisions"][0])
    assert len(record["models"]) == 4
    assert record["config"]["sampling"]["top_k"] == 5
    assert record["data"][DATASET]["source"] == "the file my questions.csv"
    idle = {stage for stage, seconds in record["seconds_per_stage"].items() if seconds <= 0}
    assert idle == {"inspection", "consulting"}  # no detector here needs them
    assert not re.search(rf'"/|{re.escape(str(finished.folder))}|\b{getpass.getuser()}\b', text)


def test_the_page_is_self_contained_and_text_stays_text(finished):
    page = (finished.folder / "results/mine/report.html").read_text()
    assert "a_b&amp;c%" in page
    assert "&lt;script&gt;alert(1)" in page
    assert "<script>" not in page
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert page.count("<img") == 9
    assert f"0 wrong of {COUNT}" in page  # Table 4 at a threshold of 0


def test_the_paper_compiles_and_text_stays_text(finished):
    need("pdflatex", "pdftotext")
    options = {"cwd": finished.folder / "paper_figures/mine", "capture_output": True, "text": True}
    latex = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "paper.tex"], check=False, **options
    )
    assert latex.returncode == 0, latex.stdout
    assert "Overfull" not in latex.stdout
    text = subprocess.run(["pdftotext", "paper.pdf", "-"], check=True, **options).stdout
    assert re.search("a.?b&c%", text)  # the default font draws an underscore as a rule
    assert r"\input{x} $1$ <script>" in text


def test_snakemakes_own_lint_and_report_work(finished):
    assert "good condition" in finished.run("--lint")
    finished.run("--report", "snakemake.html")
    assert "table3.tex" in (finished.folder / "snakemake.html").read_text()


def test_a_faulty_study_stops_at_once_with_no_traceback(checkout):
    output = checkout.run(detectors=["eigenscor"], fails=True)
    assert "Did you mean 'eigenscore'?" in output
    assert len(output.splitlines()) <= 3
