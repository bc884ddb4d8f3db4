"""`snakemake --cores all --profile slurm`, on a real SLURM whose nodes have no network."""

import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from cluster import PROGRAMS, running_cluster, wait_for
from conftest import ROOT, SCORES, assert_same_scores, need

MODEL_RULES = {"sample_answers", "embed_answers", "compare_answers", "label_semantic"}
SITE = {"SECONDGUESS_PARTITION": "cards", "SECONDGUESS_GPU_TYPE": "a100", "SECONDGUESS_CPUS": "3"}
PROFILE = ("--profile", "slurm")
QUICK_POLLS = ("--slurm-init-seconds-before-status-checks=2", "--seconds-between-status-checks=2")
BARE_PATH = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}  # without conda, jobs run in this environment


@pytest.fixture(scope="module")
def cluster():
    need(*PROGRAMS, root=True)
    with running_cluster() as running:
        yield running


def test_the_sites_settings_reach_every_rule_that_runs_a_model(checkout):
    more = {"detectors": ["aic-blackbox", "se", "rauq"], "labels": ["semantic", "nli"]}
    output = checkout.run(*PROFILE, "--dry-run", env=SITE | BARE_PATH, **more)
    jobs = re.findall(
        r"^rule (\w+):\n(?:    .*\n)*?    resources: (.*gpu=.*)", output, re.MULTILINE
    )
    assert {rule for rule, _ in jobs} == {*MODEL_RULES, "inspect_answers", "judge_answers"}
    assert all("slurm_partition=cards" in resources for _, resources in jobs)


def test_a_dry_run_plans_the_paper_without_network_or_torch(checkout, cluster):
    blocked = checkout.folder / "blocked"
    blocked.mkdir()
    for name in ("torch", "transformers", "huggingface_hub", "datasets", "matplotlib"):
        (blocked / f"{name}.py").write_text("raise ImportError('the launcher does not have it')")
    env = SITE | BARE_PATH | {"PYTHONPATH": str(blocked), "SECONDGUESS_ACCOUNT": "0123"}
    with (checkout.folder / "Snakefile").open("a") as snakefile:  # a dry run does not say it
        snakefile.write('print("Local:", *workflow._localrules)\n')
    output = checkout.run(*PROFILE, "--dry-run", prefix=cluster.prefix, env=env, default_study=True)

    local = re.findall(r"Local: (.*)", output)[0].split()
    jobs = re.findall(r"^rule (\w+):\n(?:    .*\n)*?    resources: (.*)", output, re.MULTILINE)
    submitted = [(rule, resources) for rule, resources in jobs if rule not in local]
    assert {rule for rule, resources in jobs if "gpu" in resources} == MODEL_RULES
    assert {rule for rule, _ in submitted} == MODEL_RULES
    assert f"{len(submitted)} jobs for the paper" in (ROOT / "docs/cluster.md").read_text()
    assert len(submitted) < 200
    for _, resources in submitted:
        for wanted in ("gpu=1", "gpu_model=a100", "slurm_partition=cards", "slurm_account=0123"):
            assert wanted in resources
    sampled = set(re.findall(r"output: results/work/generation/([^_]+)_\w+/([a-z]+)_", output))
    models = ("Llama-3.1-8B-Instruct", "Qwen2.5-7B-Instruct", "Qwen2.5-14B-Instruct")
    assert sampled == {(m, d) for m in models for d in ("nq", "triviaqa", "halueval")}


def test_a_cancelled_job_is_retried_and_the_scores_equal_a_local_runs(
    checkout, cluster, uninterrupted
):
    env = SITE | cluster.env | {"PATH": f"{cluster.folder}/bin:{BARE_PATH['PATH']}"}
    process = checkout.start(SCORES, *PROFILE, *QUICK_POLLS, prefix=cluster.prefix, env=env)
    with ThreadPoolExecutor() as pool:
        finished = pool.submit(process.communicate, timeout=600)
        try:
            running = ("squeue", "--noheader", "--states=R", "--format=%i")
            cancelled = wait_for(lambda: cluster.call(*running).split())[0]
            time.sleep(3)
            cluster.call("scancel", cancelled)
            output = finished.result()[0]
        finally:
            process.kill()
    assert process.returncode == 0, output
    assert_same_scores(checkout.frame("scores.parquet"), uninterrupted.frame("scores.parquet"))

    jobs = [
        dict(re.findall(r"(\S+?)=(\S*)", line))
        for line in cluster.call("scontrol", "show", "job", "--oneliner").splitlines()
    ]
    assert sorted(job["JobState"] for job in jobs) == ["CANCELLED", "COMPLETED", "COMPLETED"]
    for job in jobs:
        assert (job["Partition"], job["CPUs/Task"], job["NumTasks"]) == ("cards", "3", "1")
        assert job["TresPerJob"].endswith("gpu:a100:1")
    first, retry = (
        min(jobs, key=lambda j: int(j["JobId"])),
        max(jobs, key=lambda j: int(j["JobId"])),
    )
    assert int(retry["MinMemoryNode"][:-1]) == 2 * int(first["MinMemoryNode"][:-1])
    assert retry["TimeLimit"] > first["TimeLimit"]


@pytest.mark.conda
def test_the_literal_command_with_conda_and_the_readmes_launcher(
    checkout, cluster, tmp_path_factory
):
    need("conda")
    launcher = tmp_path_factory.mktemp("launcher")
    [packages] = re.findall(r"pip install (snakemake==.*)", (ROOT / "README.md").read_text())
    subprocess.run([sys.executable, "-m", "venv", launcher], check=True)
    subprocess.run([launcher / "bin/pip", "install", "--quiet", *packages.split()], check=True)
    checkout.study |= {
        "models": [{"name": "HuggingFaceTB/SmolLM2-135M-Instruct", "dtype": "float32"}],
        "datasets": ["demo"],
        "shard_size": 8,
        "prompt": {},
        "helpers": {},
        "detectors": ["msp", "ppl", "aic", "ppl-aic", "se"],
        "labels": ["rouge", "semantic"],
    }
    checkout.run("results/local/scores.parquet", name="local")
    expected = checkout.frame("scores.parquet", "local")

    # From here on, as a cluster user: what needs the network first, and the rest without it.
    checkout.snakemake = launcher / "bin/snakemake"
    checkout.run("--sdm", "conda", "--conda-create-envs-only")
    assert not MODEL_RULES & {*checkout.planned(SCORES, "--sdm", "conda")}
    for folder in ("results", ".snakemake/metadata"):
        subprocess.run(["rm", "-r", checkout.folder / folder], check=True)
    checkout.run("download", "--sdm", "conda")
    output = checkout.run(*PROFILE, prefix=cluster.prefix, env=SITE | cluster.env)

    assert output.count("has been submitted with SLURM jobid") == 3
    assert_same_scores(checkout.frame("scores.parquet"), expected)
    assert Path(checkout.folder, "results/mine/report.html").exists()
    assert "Activating conda environment" in output
