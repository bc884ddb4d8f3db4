"""What would stop a study is found before its downloads and its jobs."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import tiny
import transformers as tf
import yaml
from conftest import PRETEND_GPUS, SCORES
from hub_server import serving

from secondguess.config.specs import ModelSpec
from secondguess.doctor.architecture import check_architecture
from secondguess.errors import UserError

LLAMA, QWEN = "meta-llama/Llama-3.1-8B-Instruct", "Qwen/Qwen2.5-7B-Instruct"


@pytest.fixture
def hub(repositories, tmp_path):
    with serving(repositories, tmp_path / "cache") as server:
        yield server


def doctor(checkout, *words, env, fails=False):
    (checkout.folder / "study.yaml").write_text(yaml.safe_dump(checkout.study))
    command = [sys.executable, "-m", "secondguess", "doctor", *words]
    options = {"cwd": checkout.folder, "env": os.environ | env, "capture_output": True}
    done = subprocess.run(command, text=True, check=False, **options)
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout


def weights_in(hub):
    return [name for name in hub.sent if name.endswith((".safetensors", ".bin"))]


def test_the_papers_study_passes_and_no_weights_are_fetched(checkout, hub):
    output = doctor(checkout, "config/config.yaml", env=hub.env)
    assert f"ok        {LLAMA}: LlamaForCausalLM can be run" in output
    assert len(re.findall("can be run|on the Hub", output)) == 6 + 3
    assert weights_in(hub) == []


@pytest.mark.parametrize(("token", "state"), [("", "no token is set"), ("hf_x", "no access yet")])
def test_every_fault_is_listed_at_once(checkout, hub, token, state):
    hub.sizes["model-00001-of-00006.safetensors"] = 10**15
    server = {"url": "http://127.0.0.1:1", "key_env": "NO_SUCH_KEY"}
    checkout.study |= {
        "models": [LLAMA, QWEN, "Qwen/Qwen9", {"name": "served", "endpoint": server}],
        "datasets": ["nq", {"hub": "no/such"}],
        "detectors": ["length"],
    }
    output = doctor(checkout, env=hub.env | {"HF_TOKEN": token}, fails=True)
    problems = dict(re.findall(r"^PROBLEM +(.+?): (.*)", output, re.MULTILINE))
    assert problems.keys() == {LLAMA, "Qwen/Qwen9", "served", "no/such", "Disk space"}
    assert state in problems[LLAMA]
    assert "HF_HOME" in problems["Disk space"]


def test_a_run_does_not_start_on_a_full_disk(checkout, hub):
    hub.sizes["model-00001-of-00006.safetensors"] = 10**15
    assert "PROBLEM   Disk space" in checkout.run(env=hub.env, models=[QWEN], fails=True)
    assert hub.sent == []


def test_a_pending_licence_leaves_the_other_model_running(checkout, hub):
    env = hub.env | {"HF_TOKEN": "hf_pending"}
    output = checkout.run(env=env, models=[LLAMA, QWEN], shard_size=8, fails=True)
    assert output.index(f"PROBLEM   {LLAMA}") < output.index("localrule")
    ending = output[output.index("The study is not finished.") :]
    assert f"Missing: {LLAMA} on faq.\nFinished: {QWEN}.\n" in ending
    assert "is gated. Accept its terms" in ending
    assert {*checkout.planned(SCORES, env=env, models=[QWEN], shard_size=8)} == {"collect_scores"}


def test_one_models_long_prompt_stops_no_other(checkout, tiny_models, tmp_path):
    short = with_config(tmp_path, tiny_models["lm"], max_position_embeddings=8)
    models = [{"name": "short", "path": short.source}, *checkout.study["models"]]
    output = checkout.run(SCORES, models=models, shard_size=8, fails=True)
    assert "Missing: short on faq.\nFinished: tiny.\n" in output


def test_a_run_refuses_what_an_architecture_lacks_before_its_weights(
    checkout, tiny_models, tmp_path
):
    folder = shutil.copytree(tiny_models["lm"], tmp_path / "hub/models/owner/recurrent")
    tf.MambaConfig(vocab_size=48, hidden_size=8, num_hidden_layers=1).save_pretrained(folder)
    with serving(tmp_path / "hub", tmp_path / "cache") as hub:
        study = {"models": ["owner/recurrent"], "detectors": ["msp", "rauq"], "env": hub.env}
        output = checkout.run(**study, fails=True)
        planning = checkout.run("--dry-run", **study, fails=True)  # Now its config is at hand.
    assert "has layers without ordinary attention, so it cannot serve rauq" in output
    assert "detectors: rauq: it reads attention weights" in planning
    assert weights_in(hub) == []


def with_config(folder, original, **changes):
    copy = shutil.copytree(original, folder / "changed")
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | changes))
    return ModelSpec(source=str(copy), fingerprint="x")


@pytest.mark.parametrize(
    ("original", "role", "changes", "message"),
    [
        ("lm", "generator", {"model_type": "llama9"}, "Could not load.*llama9"),
        ("lm", "generator", {"model_type": "vit"}, "cannot be built as AutoModelForCausalLM"),
        (
            *("lm", "generator"),
            {"quantization_config": {"quant_method": "bitsandbytes", "load_in_4bit": True}},
            "needs a package.*bitsandbytes",
        ),
        ("similarity", "nli", {}, "not entailment, neutral and contradiction"),
        ("nli", "similarity", {}, "has 3 outputs"),
    ],
)
def test_a_config_shows_what_a_job_would_refuse(
    tmp_path, tiny_models, original, role, changes, message
):
    with pytest.raises(UserError, match=message):
        check_architecture(with_config(tmp_path, tiny_models[original], **changes), role, "x")


@pytest.mark.parametrize("name", [*tiny.CONFIGS, "experts"])
def test_every_architecture_that_the_sampler_runs_passes(tmp_path, tiny_models, name):
    spec = with_config(tmp_path, tiny_models["lm"])
    tiny.CONFIGS.get(name, tf.MixtralConfig)().save_pretrained(spec.source)
    assert re.search("For|Model", check_architecture(spec, "generator", "x"))


def test_on_a_cluster_one_job_checks_the_driver(checkout, cluster):
    output = doctor(checkout, "--profile", "slurm", env=cluster.env, fails=True)
    assert "ok        Requests: 2 jobs ask for" in output
    assert re.search("PROBLEM   GPU: torch .* sees no GPU.*driver", output)
    [job] = cluster.jobs()
    assert job["TresPerJob"].endswith("gpu:1")
    assert job["TimeLimit"] <= "00:15:00"


def test_on_a_cluster_one_job_checks_the_cards_memory(checkout, cluster, hub):
    hub.sizes["model-00001-of-00006.safetensors"] = 2 * 10**10
    checkout.study |= {"models": [QWEN, {"name": LLAMA, "gpus": 2}]}
    env = hub.env | cluster.env | PRETEND_GPUS | {"PRETEND_GIGABYTES": "16"}
    env["PRETEND_FREE_GIGABYTES"] = "500"  # The two checkpoints may not fit on the real disk.
    output = doctor(checkout, "--profile", "slurm", env=env, fails=True)
    [problem] = re.findall("PROBLEM.*", output)
    assert "where 500.0 GB are free" in output
    assert f"{QWEN}: It needs about 24 GB in bfloat16, and has 1 card(s) of 16 GB" in problem
    assert "ok        Model cache" in output


def test_slurm_itself_judges_the_requests(checkout, cluster):
    env = cluster.env | {"SECONDGUESS_CONSTRAINT": "slow"}
    output = doctor(checkout, "--profile", "slurm", env=env, fails=True)
    assert re.search("SLURM refuses .*--constraint=slow.*Invalid feature", output)
    assert cluster.jobs() == []
