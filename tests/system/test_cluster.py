"""`snakemake --cores all --profile slurm`, on a real SLURM whose node has no network."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cluster import wait_for
from conftest import BARE_PATH, PRETEND_GPUS, ROOT, SCORES, assert_same_scores

from secondguess.storage import store

PROFILE = ("--profile", "slurm")
QUICK_POLLS = ("--slurm-init-seconds-before-status-checks=2", "--seconds-between-status-checks=2")
SITE = {"SECONDGUESS_PARTITION": "cards", "SECONDGUESS_GPU_TYPE": "a100", "SECONDGUESS_CPUS": "3"}
MODEL_RULES = {"sample_answers", "embed_answers", "compare_answers", "label_semantic"}
# As the models' makers publish them.
PARAMETERS = {
    **{"Llama-3.1-8B-Instruct": 8.03e9, "Llama-3.1-8B": 8.03e9, "gemma-3-12b-pt": 12.19e9},
    **{"Qwen2.5-7B-Instruct": 7.62e9, "Qwen2.5-14B-Instruct": 14.77e9},
    **{"deberta-large-mnli": 406e6, "nli-deberta-v3-large": 435e6},
    **{"stsb-roberta-large": 355e6, "nli-roberta-large": 355e6, "all-MiniLM-L6-v2": 23e6},
}


def requests_in(output):
    """The rule and the resources of each job that a dry run would submit."""
    jobs = re.findall(r"^rule (\w+):\n(?:    .*\n)*?    resources: (.*nodes=.*)", output, re.M)
    return [(rule, dict(re.findall(r"(\w+)=([^,]*)", resources))) for rule, resources in jobs]


def test_the_sites_settings_reach_every_rule_that_runs_a_model(checkout):
    more = {"detectors": ["aic-blackbox", "se", "rauq", "probe"], "labels": ["semantic", "nli"]}
    site = {"SECONDGUESS_QOS": "long", "SECONDGUESS_CONSTRAINT": "a|b", "SECONDGUESS_ACCOUNT": "01"}
    jobs = requests_in(checkout.run(*PROFILE, "--dry-run", env=SITE | site | BARE_PATH, **more))
    others = {"inspect_answers", "judge_answers", "train_detectors"}
    assert {rule for rule, _ in jobs} == MODEL_RULES | others
    wanted = {"slurm_partition": "cards", "slurm_account": "01", "qos": "long", "constraint": "a|b"}
    wanted |= {"gpu": "1", "gpu_model": "a100", "nodes": "1", "cpus_per_task": "3"}
    assert all(wanted.items() <= resources.items() for _, resources in jobs)


def test_a_dry_run_plans_the_paper_without_network_or_torch(checkout, cluster):
    blocked = checkout.folder / "blocked"
    blocked.mkdir()
    for name in ("torch", "transformers", "huggingface_hub", "datasets", "matplotlib"):
        (blocked / f"{name}.py").write_text("raise ImportError('planning must not need it')")
    env = SITE | BARE_PATH | {"PYTHONPATH": str(blocked)}
    with (checkout.folder / "Snakefile").open("a") as snakefile:  # a dry run does not say it
        snakefile.write('print("Local:", *workflow._localrules)\n')
    output = checkout.run(*PROFILE, "--dry-run", prefix=cluster.prefix, env=env, default_study=True)

    local = re.findall(r"Local: (.*)", output)[0].split()
    assert {*re.findall(r"^rule (\w+):", output, re.MULTILINE)} - {*local} == MODEL_RULES
    sampled = set(re.findall(r"output: results/work/generation/([^_]+)_\w+/([a-z]+)_", output))
    models = ("Llama-3.1-8B-Instruct", "Qwen2.5-7B-Instruct", "Qwen2.5-14B-Instruct")
    assert sampled == {(m, d) for m in models for d in ("nq", "triviaqa", "halueval")}


@pytest.mark.parametrize(
    ("preset", "most_jobs", "most_hours"), [("config", 80, 60), ("tutorial", 199, 100)]
)
def test_with_the_real_sizes_the_requests_are_few_and_short(
    checkout, preset, most_jobs, most_hours
):
    def dry_run():
        words = [*PROFILE, "--dry-run", "--configfile", f"config/{preset}.yaml"]
        return checkout.run(*words, env=SITE | BARE_PATH, default_study=True)

    for record, name in re.findall(r"output: (results/work/models/(.+)_\w+.json)", dry_run()):
        store.write_json(checkout.folder / record, {"revision": "", "parameters": PARAMETERS[name]})
    requests = [resources for _, resources in requests_in(dry_run())]
    minutes = [int(resources["runtime"]) for resources in requests]
    memory = max(int(resources["mem_mb"]) for resources in requests) / 1000
    assert len(minutes) <= most_jobs
    assert sum(minutes) / 60 <= most_hours
    assert max(minutes) <= 120
    assert 24 < memory < 40  # the largest model has 24 or 30 GB in 16 bits
    row = f"| {len(minutes)} | {sum(minutes) / 60:.0f} | {max(minutes)} | {memory:.0f} GB |"
    assert f"| `config/{preset}.yaml` {row}" in (ROOT / "docs/cluster.md").read_text()


def test_a_cancelled_job_is_retried_and_the_scores_equal_a_local_runs(
    checkout, cluster, uninterrupted
):
    process = checkout.start(SCORES, *PROFILE, *QUICK_POLLS, env=SITE | cluster.env | PRETEND_GPUS)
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

    first, *_, retry = jobs = cluster.jobs()
    assert sorted(job["JobState"] for job in jobs) == ["CANCELLED", "COMPLETED", "COMPLETED"]
    for job in jobs:
        assert (job["Partition"], job["CPUs/Task"], job["NumTasks"]) == ("cards", "3", "1")
        assert job["TresPerJob"].endswith("gpu:a100:1")
    assert int(retry["MinMemoryNode"][:-1]) == 2 * int(first["MinMemoryNode"][:-1])
    assert retry["TimeLimit"] > first["TimeLimit"]


@pytest.mark.parametrize(
    ("site", "cards"),
    [
        ({"SECONDGUESS_GPU_TYPE": "a100-80gb", "SECONDGUESS_CONSTRAINT": "fast"}, "a100-80gb"),
        ({"SECONDGUESS_GRES": "gpu:a100:1", "SECONDGUESS_PARTITION": "short"}, "a100"),
    ],
)
def test_two_cards_of_any_type_on_one_node(checkout, cluster, uninterrupted, site, cards):
    models = [checkout.study["models"][0] | {"gpus": 2}]
    env = site | cluster.env | PRETEND_GPUS
    checkout.run(SCORES, *PROFILE, *QUICK_POLLS, env=env, models=models, shard_size=8)
    assert_same_scores(checkout.frame("scores.parquet"), uninterrupted.frame("scores.parquet"))
    [job] = cluster.jobs()
    assert job["TresPerNode"].endswith(f"gpu:{cards}:2")
    assert job["Features"] == site.get("SECONDGUESS_CONSTRAINT", "(null)")
    assert (job["TimeLimit"] == "00:05:00") == (job["Partition"] == "short")


def test_a_gpu_that_torch_cannot_use_fails_once_and_the_other_model_finishes(checkout, cluster):
    on_gpu = checkout.study["models"][0]
    models = [on_gpu, on_gpu | {"name": "other", "device": "cpu", "dtype": "bfloat16"}]
    options = {"env": SITE | cluster.env, "models": models, "shard_size": 8, "fails": True}
    output = checkout.run(*PROFILE, *QUICK_POLLS, **options)
    assert sorted(job["JobState"] for job in cluster.jobs()) == ["COMPLETED", "FAILED"]
    ending = output[output.index("The study is not finished.") :]
    assert "Missing: tiny on faq.\nFinished: other.\n" in ending
    assert re.search("sees no GPU.*driver.*\n.*`device: cpu`", ending)
    assert len([*checkout.folder.glob("results/work/scores/*.parquet")]) == 1


def test_a_faulty_site_stops_the_run_before_any_job(checkout, cluster):
    env = cluster.env | {"SECONDGUESS_PARTITION": "card"}
    output = checkout.run(*PROFILE, env=env, fails=True)
    assert "unknown partition 'card'. Did you mean 'cards'?" in output
    assert "Traceback" not in output
    assert not (checkout.folder / "results/work/models").exists()
