"""The README's cluster lines as they stand: its launcher, conda, real SLURM and a real model."""

import os
import re
import subprocess

import openpyxl
import pandas as pd
import pytest
import yaml
from conftest import BARE_PATH, ROOT, Checkout, assert_same_scores, need

OWN = [{"name": name, "path": "white_box.py"} for name in ("second_try", "spread")]
STUDY = {
    # The cluster's GPUs are stand-ins, and a job that holds one must compute on it.
    "models": [
        {"name": "HuggingFaceTB/SmolLM2-135M-Instruct", "dtype": "float32", "device": "cpu"}
    ],
    "datasets": ["demo"],
    "limit": 12,
    "shard_size": 12,
    "prompt": {},
    "helpers": {},
    "detectors": ["msp", "ppl", "aic", "ppl-aic", "se", "ccp", "rauq", *OWN],
    "labels": ["rouge", "semantic", {"name": "brief", "path": "white_box.py"}],
    "packages": ["sortedcontainers"],  # The tests' own environment has it, and no other.
}
WHITE_BOX = """
import torch
from sortedcontainers import SortedList

from secondguess.detectors import detector
from secondguess.labels import label
from secondguess.signals import signal

@signal
@torch.no_grad()
def agreement(answers, ask, teacher_force):
    replies = ask([answer.follow_up("Are you sure?") for answer in answers], max_new_tokens=4)
    states = ([torch.tensor(r.hidden_states).sum(0) for r in teacher_force(own)]
              for own in (answers, replies))
    return [*map(torch.cosine_similarity, *states)]

@detector
def second_try(agreement, logprobs, layer=12):
    return -agreement[layer] * SortedList(logprobs)[0]

@detector
def spread(hidden_states):
    return hidden_states[-1, 12].std()

@label
def brief(answer):
    return len(SortedList(answer.split())) < 2
"""
OWN_DETECTOR = """
import scipy.stats
from secondguess.detectors import detector

@detector
def skew(logprobs):
    return scipy.stats.skew(logprobs)
"""

pytestmark = pytest.mark.conda


def shell(checkout, lines):
    """As a user who has Python and conda, and none of the tests' packages."""
    env = {name: value for name, value in os.environ.items() if "SECONDGUESS" not in name}
    options = {"cwd": checkout.folder, "env": env | checkout.env, "text": True, "timeout": 3600}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(["bash", "-e", "-c", lines], check=False, **options, **streams)
    assert done.returncode == 0, done.stdout
    return done.stdout


def in_launcher(checkout, lines):
    return shell(checkout, f". launcher/bin/activate\n{lines}")


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_models, shared_cluster):
    need("conda")
    checkout = Checkout(tmp_path_factory.mktemp("readme"), tiny_models)
    checkout.study |= STUDY
    (checkout.folder / "white_box.py").write_text(WHITE_BOX)
    (checkout.folder / "config/config.yaml").rename(checkout.folder / "config/paper.yaml")
    (checkout.folder / "config/config.yaml").write_text(yaml.safe_dump(checkout.study))
    outside = [part for part in os.environ["PATH"].split(os.pathsep) if ".venv/bin" not in part]
    folders = [str(shared_cluster.folder / "bin"), *outside, BARE_PATH["PATH"]]
    checkout.env = {"PATH": os.pathsep.join(folders)}
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    [lines] = [block for block in blocks if "snakemake --cores all --profile slurm" in block]
    checkout.output = shell(checkout, lines)
    return checkout


def test_they_give_a_report_with_a_local_runs_scores(finished, tmp_path, tiny_models):
    assert "No problem was found." in finished.output
    # Sampling, NLI for two signals, inspection, the plugins and the label.
    assert finished.output.count("has been submitted with SLURM jobid") == 5
    assert "Activating conda environment" in finished.output
    assert "AUROC" in (finished.folder / "results/mine/report.html").read_text()
    local = Checkout(tmp_path, tiny_models)
    (tmp_path / "white_box.py").write_text(WHITE_BOX)
    local.run("results/mine/scores.parquet", **STUDY)
    assert_same_scores(finished.frame("scores.parquet"), local.frame("scores.parquet"))


def test_the_launcher_plans_every_preset_without_torch(finished):
    for package in ("torch", "sortedcontainers"):
        assert not [*finished.folder.glob(f"launcher/lib/*/site-packages/{package}")]
    columns = ["question", "golden_answer", "improper"]
    columns += [f"{c}_{name}" for c in ("answer", "judge") for name in ("fid", "gpt35", "chatgpt")]
    rows = [dict.fromkeys(columns, "no")] * 1000  # A preset names rows by their numbers.
    pd.DataFrame(rows).to_json(
        finished.folder / "evouna_triviaqa.jsonl", orient="records", lines=True
    )
    for name in ("mot_date_gpt35", "mot_gsm8k_gpt4"):
        solved = {"question": "One?", "answer": "1", "generated": ["1", "2"]}
        pd.DataFrame([solved]).to_json(
            finished.folder / f"{name}.jsonl", orient="records", lines=True
        )
    presets = sorted(finished.folder.glob("config/*.yaml"))
    assert len(presets) > 10
    for preset in presets:
        in_launcher(finished, f"snakemake -c all --profile slurm -n --configfile {preset}")


def test_the_launcher_plans_every_kind_of_user_file(finished):
    frame, folder = pd.DataFrame({"question": ["One?"], "answer": ["1"]}), finished.folder
    frame.to_csv(folder / "a.csv")
    frame.to_csv(folder / "b.tsv", sep="\t")
    frame.to_json(folder / "c.json")
    frame.to_parquet(folder / "d.parquet")
    book = openpyxl.Workbook()
    for row in (frame.columns, frame.iloc[0]):
        book.active.append([*row])
    book.save(folder / "e.xlsx")
    (folder / "mine.py").write_text(OWN_DETECTOR)
    study = {
        "name": "files",
        "models": ["owner/model", {"name": "served", "endpoint": "http://127.0.0.1:1/v1"}],
        "datasets": ["a.csv", "b.tsv", "c.json", "d.parquet", "e.xlsx", "faq.jsonl"],
        "detectors": ["msp", {"name": "skew", "path": "mine.py"}],
        "claims": True,
    }
    (folder / "files.yaml").write_text(yaml.safe_dump(study))
    output = in_launcher(finished, "secondguess run files.yaml --profile slurm --dry-run")
    assert re.search(r"^sample_answers +2$", output, re.MULTILINE)  # five files hold one question


def test_the_lines_for_a_login_node_without_network_have_nothing_left_to_do(finished):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/cluster.md").read_text(), re.DOTALL)
    [lines] = [block for block in blocks if "--conda-create-envs-only" in block]
    assert "Nothing to be done" in in_launcher(finished, lines)


def test_each_environment_has_what_its_jobs_import(finished):
    """A job could otherwise borrow it from the launcher, whose Python may be another."""
    pythons = [*finished.folder.glob(".snakemake/conda/*/bin/python")]
    assert len(pythons) == 2
    for python in pythons:
        has_torch = any(python.parents[1].glob("lib/*/site-packages/torch"))
        modules = "study.provenance report.page data.hub detectors.stage backends.endpoint"
        if has_torch:
            modules = "doctor.machine pipeline.preflight labels.judges detectors.supervised.stage"
            modules += " models.pairs signals.stage signals.introspection signals.comparisons"
        imports = ", ".join(f"secondguess.{module}" for module in modules.split())
        shell(finished, f"PYTHONPATH=src {python} -c 'import {imports}'")
