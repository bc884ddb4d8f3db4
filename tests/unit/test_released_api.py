"""Every name that the first release documented still exists. Add to these lists, and keep them."""

import inspect
import json
import os
import re
import subprocess
import sys
from importlib import import_module

import pandas as pd
import pytest
import yaml
from conftest import ROOT

# A default is part of a parameter, and a star makes the rest keywords.
SIGNATURES = {
    "secondguess.detectors:aic": "states",
    "secondguess.detectors:couple": "uncertainty aic",
    "secondguess.detectors:detector": "function=None * title=None",
    "secondguess.evaluation:auroc": "wrong score",
    "secondguess.evaluation:prr": "quality score max_rejection=0.5",
    "secondguess:Checker": """model tokenizer=None * detectors=('msp','ppl-aic') prompt=None
        sampling=None helpers=None seed=0 task='qa' claims=False""",
    "secondguess:Checker.from_study": """file * model=None dataset=None detector=None label=None
        error=None claims=False""",
    "secondguess:Checker.ask": "self questions",
    "secondguess:Checker.score": "self question answer * samples=None context=None",
    "secondguess:Result": """id question answer samples scores confidence=None abstain=None
        claims=None""",
}
FLAGS = {
    "": "--version",
    "init": "",
    "run": "",
    "estimate": "--gpu",
    "detectors": "--claims",
    "questions": "--task",
    "ask": """--model --endpoint --detectors --answer --context --study --dataset --claims --unit
        --extractor --json""",
}
DETECTORS = """
    length msp ppl energy lne mcse mte max-entropy renyi fisher-rao self-certainty boosted-prob se
    se-distinct se-normalised se-discrete label-prob token-sar sentence-sar sar ccp
    lexical-similarity consistency consistency-lexical consistency-nli cocoa cocoa-ppl cocoa-mte
    semantic-density selfcheck-nli num-sem-sets eigval degmat eccentricity eigval-jaccard
    degmat-jaccard eccentricity-jaccard kle luq aic aic-printed aic-blackbox eigenscore hidden-score
    mahalanobis relative-mahalanobis attention-score rauq focus verbalized p-true
    probe saplma mind factoscope sheeps slobodkin satmd lookback-lens tad uhead stack-greedy stack
    ppl-aic msp-line ppl-aic-line
"""
CLAIM_DETECTORS = """
    msp ppl max-entropy ccp token-sar focus attention-score p-true selfcheck-nli aic
    probe saplma lookback-lens uhead
"""
# Each option is listed with a valid value and with the detectors that take it.
OPTIONS = [
    (
        {"include_eos": True},
        """msp ppl energy lne mcse mte max-entropy renyi fisher-rao self-certainty boosted-prob se
        se-distinct se-normalised sentence-sar cocoa cocoa-ppl cocoa-mte semantic-density""",
    ),
    ({"token": "largest"}, "lne"),
    ({"measure": "bleu"}, "lexical-similarity consistency-lexical"),
    ({"affinity": "contradiction"}, "eigval degmat eccentricity"),
    ({"layer": 1}, "aic aic-printed eigenscore attention-score probe saplma"),
    ({"state": "predicting"}, "aic aic-printed eigenscore"),
    ({"scale": "covariance"}, "eigenscore"),
    ({"positions": "answer"}, "hidden-score attention-score"),
    ({"confidence": "entropy", "alpha": 0.5}, "rauq"),
    ({"gamma": 0.5}, "focus"),
    ({"epochs": 1}, "saplma mind factoscope sheeps uhead"),
    ({"width": 8}, "uhead"),
]
CLAIM_OPTIONS = [
    ({"gamma": 0.5}, "focus"),
    ({"layer": 1}, "attention-score"),
    ({"epochs": 1}, "saplma uhead"),
    ({"width": 8, "context": 1}, "uhead"),
]
LABELS = "given rouge semantic chrf exact contains nli judge"
RULES = """
    all download download_dataset download_model slice_questions sample_answers request_answers
    inspect_answers compare_answers embed_answers find_tagger tag_answers score_detector score_sweep
    label_rouge label_lexical label_semantic judge_answers consult_model consult_endpoint
    split_claims collect_claims evaluate_claims train_detectors collect_transfer evaluate_transfer
    collect_answers collect_scores collect_labels collect_sweeps collect_costs collect_spreadsheet
    compute_auroc compute_correlations find_thresholds evaluate_sweeps judge_claims
    compare_published render_tables render_figure render_paper record_provenance render_report
"""
# This study has every key. It is only planned, so nothing is downloaded or requested.
STUDY = """
name: released
models:
  - {name: right, path: owner/model, revision: main, dtype: float32, device: cpu, gpus: 1,
     batch_size: 2, trust_remote_code: false, datasets: [faq, workbook], answers: said, correct: ok}
  - {name: wrong, path: owner/model, datasets: [faq, workbook], answers: said, samples: [others],
     wrong: ok}
  - {name: owner/model, datasets: [remote, bundled]}
datasets:
  - name: faq
    path: faq.jsonl
    columns: {question: asked, references: [gold], id: key, context: passage, skip: bad}
    separator: /
    ids: ids.txt
    task: qa
    prompt: {examples: 0, template: "{context} {question}", instruction: Be brief.}
    sampling: {max_new_tokens: 8}
  - {name: remote, hub: owner/data, subset: a, split: test, revision: main, offset: 1, limit: 2}
  - {name: bundled, source: demo}
  - {name: workbook, path: faq.xlsx, sheet: questions}
limit: 2
seed: 1
prompt: {examples: 0}
sampling: {samples: 4, temperature: 1, top_k: 0, top_p: 1, repetition_penalty: 1,
           max_new_tokens: 4, adaptive: false}
helpers: {nli: owner/nli, similarity: owner/similarity, embedding: owner/embedding, dtype: float32,
          tagger: en_core_web_sm, with_question: true}
detectors:
  - {name: mine, method: weakest, path: mine.py, limit: 1, weight: 2}
  - {name: weighted, method: focus, background: [faq, bundled]}
labels:
  - {name: strict, method: nli, threshold: 0.95, model: owner/nli, tasks: [qa]}
metric: prr
selective: {error: [0.1], confidence: 0.9}
sweeps: {model: owner/model, dataset: bundled, label: rouge, thresholds: {rouge: [0.3]},
         samples: [2], layers: all, temperature: [0.5], top_k: [3]}
claims:
  datasets: [bundled]
  detectors: []
  unit: sentence
  language: en
  samples: 2
  extractor: owner/model
  judge:
    name: served
    endpoint: {url: "http://127.0.0.1:47613/v1", key_env: MY_KEY, logprobs: true, top_logprobs: 5,
               strict: false, extra_body: {a: 1}, concurrency: 1, timeout: 1, retries: 0}
transfer: [{train: bundled, test: [remote]}]
shard_size: 2
data_dir: .
"""
OWN_DETECTOR = """
from secondguess.detectors import detector

@detector(title="Weakest link")
def weakest(
    question, context, answer, samples, tokens, logprobs, sample_logprobs, top_logprobs, entropies,
    clusters, entailment, similarity, cosines, state_products, self_attention, weight: float = 1.0,
):
    return weight
"""


def run_module(*words, folder=ROOT):
    env = os.environ | {"PYTHONPATH": str(ROOT / "src"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-m", *words]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def public(name):
    module, _, path = name.partition(":")
    found = import_module(module)
    for attribute in path.split("."):
        found = getattr(found, attribute)
    return found


def written(parameter):
    if parameter.default is parameter.empty:
        return parameter.name
    return f"{parameter.name}={parameter.default!r}".replace(" ", "")


def entries(names, options):
    """Return a study's entry for each detector, and another for each option that it takes."""
    return names.split() + [
        {"name": f"{name} {number}", "method": name} | chosen
        for number, (chosen, takers) in enumerate(options)
        for name in takers.split()
    ]


def write_files(folder):
    """Write the files that `STUDY` names."""
    answers = {"said": "So", "others": "No", "ok": True}
    row = {"key": "a", "asked": "Why?", "gold": "So", "passage": "So.", "bad": False}
    (folder / "faq.jsonl").write_text(json.dumps(row | answers))
    (folder / "ids.txt").write_text("a\n")
    (folder / "mine.py").write_text(OWN_DETECTOR)
    rows = pd.DataFrame([{"question": "Why?", "answer": "So"} | answers])
    rows.to_excel(folder / "faq.xlsx", sheet_name="questions", index=False)


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_call_that_suited_the_release_still_suits(name):
    positional, _, keywords = (part.split() for part in SIGNATURES[name].partition("*"))
    parameters = inspect.signature(public(name)).parameters.values()
    by_position = [written(one) for one in parameters if one.kind != one.KEYWORD_ONLY]
    assert by_position[: len(positional)] == positional
    assert {*keywords} <= {*map(written, parameters)}
    added = [one for one in parameters if written(one) not in positional + keywords]
    assert [one.name for one in added if one.default is one.empty] == []


def test_the_checkers_attributes_and_its_error_exist():
    for name in ("detector", "threshold", "error"):
        assert hasattr(public("secondguess:Checker"), name)
    assert issubclass(public("secondguess:UserError"), Exception)


@pytest.mark.parametrize("command", FLAGS)
def test_a_command_keeps_its_flags(command):
    usage = run_module("secondguess", *command.split(), "--help")
    assert usage.startswith(f"usage: secondguess {command}")
    assert {*FLAGS[command].split()} <= {*re.findall(r"--[\w-]+", usage)}


def test_the_module_that_verifies_a_study_keeps_its_name():
    assert "--batch-size" in run_module("secondguess.study.verify", "--help")


def test_a_study_with_every_key_detector_and_label_is_planned_with_every_rule(tmp_path):
    study = yaml.safe_load(STUDY)
    study["detectors"] += entries(DETECTORS, OPTIONS)
    study["claims"]["detectors"] += entries(CLAIM_DETECTORS, CLAIM_OPTIONS)
    study["labels"] += LABELS.split()
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    write_files(tmp_path)
    words = ["--snakefile", ROOT / "Snakefile", "--configfile", "study.yaml", "--list-rules"]
    listing = run_module("snakemake", *words, folder=tmp_path)
    assert {*RULES.split()} <= {*re.findall(r"^\w+", listing, re.MULTILINE)}
