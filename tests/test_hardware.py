"""Sharing one machine's cards, cores and memory between jobs."""

import re
from types import SimpleNamespace

import pytest
import torch
from conftest import PRETEND_GPUS, SCORES

from secondguess import gpus
from secondguess import job as job_module
from secondguess.gpus import claim_cards, visible_cards
from secondguess.job import job
from secondguess.models.hardware import pick_dtype


def test_cuda_visible_devices_decides_which_cards_there_are(monkeypatch):
    for listed, cards in (("2,5", ["2", "5"]), ("", []), ("-1", []), ("3,-1,4", ["3"])):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
        assert visible_cards() == cards


def test_jobs_never_share_a_card(monkeypatch, tmp_path):
    def no_waiting(_):
        raise TimeoutError

    monkeypatch.setattr(gpus.tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(gpus.time, "sleep", no_waiting)
    cards = ["2", "5", "7"]
    with claim_cards(cards, 1) as first, claim_cards(cards, 2) as second:
        assert (first, second) == (["2"], ["5", "7"])
        with pytest.raises(TimeoutError), claim_cards(cards, 1):
            pass
    with claim_cards(cards, 3) as freed:
        assert freed == cards


def test_a_cluster_job_keeps_slurms_card_and_cores_and_is_offline(monkeypatch, tmp_path):
    environment = {"CUDA_VISIBLE_DEVICES": "0,1", "SLURM_CPUS_PER_TASK": "8"}
    monkeypatch.setattr(job_module.os, "environ", environment)
    monkeypatch.setattr(job_module, "_start_logging", lambda path: None)
    with job(SimpleNamespace(log=["x"], threads=2, resources={"held_gpus": 1, "cpus_per_task": 8})):
        assert (environment["CUDA_VISIBLE_DEVICES"], environment["OMP_NUM_THREADS"]) == ("0,1", "8")
        assert environment["HF_HUB_OFFLINE"] == environment["TORCH_DISABLE_NATIVE_JIT"] == "1"


def test_parallel_local_jobs_get_a_card_each(checkout):
    output = checkout.run(SCORES, env={"CUDA_VISIBLE_DEVICES": "61,62"} | PRETEND_GPUS)
    logs = (checkout.folder / "results/work/logs/generation").rglob("*.log")
    cards = [re.search(r"Running on GPU (.*)\.", log.read_text())[1] for log in logs]
    assert re.search(r"Provided resources: mem_mb=.*\d+.*gpu=\D*2\b", output)
    assert sorted(cards) == ["61", "62"]


def test_without_a_card_a_model_job_takes_the_cores_and_declares_its_memory(checkout):
    checkout.run("download", env={"CUDA_VISIBLE_DEVICES": ""})
    output = checkout.run(SCORES, "--dry-run", "--cores", "4", env={"CUDA_VISIBLE_DEVICES": ""})
    assert re.search(
        r"rule sample_answers:\n(.+\n)*? +threads: 4\n +resources: .*mem_mb=\d+", output
    )
    assert "gpu=" not in output


@pytest.mark.parametrize(("native", "expected"), [(True, torch.bfloat16), (False, torch.float32)])
def test_auto_is_bfloat16_only_where_it_is_native(monkeypatch, native, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    assert pick_dtype("auto", torch.device("cpu")) == expected
    assert pick_dtype("float16", torch.device("cpu")) == torch.float16
