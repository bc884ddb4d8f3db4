"""Jobs share one machine's GPUs, cores and memory."""

from types import SimpleNamespace

import pytest
import torch

from secondguess.models.hardware import pick_dtype
from secondguess.runtime import gpus
from secondguess.runtime import job as job_module
from secondguess.runtime.gpus import claim_gpus, visible_gpus
from secondguess.runtime.job import job


def test_cuda_visible_devices_decides_which_gpus_there_are(monkeypatch):
    for listed, indices in (("2,5", ["2", "5"]), ("", []), ("-1", []), ("3,-1,4", ["3"])):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
        assert visible_gpus() == indices


def test_jobs_never_share_a_gpu(monkeypatch, tmp_path):
    def no_waiting(_):
        raise TimeoutError

    monkeypatch.setattr(gpus.tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(gpus.time, "sleep", no_waiting)
    indices = ["2", "5", "7"]
    with claim_gpus(indices, 1) as first, claim_gpus(indices, 2) as second:
        assert (first, second) == (["2"], ["5", "7"])
        with pytest.raises(TimeoutError), claim_gpus(indices, 1):
            pass
    with claim_gpus(indices, 3) as freed:
        assert freed == indices


def test_a_cluster_job_keeps_slurms_gpu_and_cores_and_is_offline(monkeypatch, tmp_path):
    environment = {"CUDA_VISIBLE_DEVICES": "0,1", "SLURM_CPUS_PER_TASK": "8"}
    monkeypatch.setattr(job_module.os, "environ", environment)
    monkeypatch.setattr(job_module, "start_logging", lambda path: None)
    with job(
        SimpleNamespace(
            log=["x"], params={}, threads=2, resources={"held_gpus": 1, "cpus_per_task": 8}
        )
    ):
        assert (environment["CUDA_VISIBLE_DEVICES"], environment["OMP_NUM_THREADS"]) == ("0,1", "8")
        assert environment["HF_HUB_OFFLINE"] == environment["TORCH_DISABLE_NATIVE_JIT"] == "1"


@pytest.mark.parametrize(("native", "expected"), [(True, torch.bfloat16), (False, torch.float32)])
def test_auto_is_bfloat16_only_where_it_is_native(monkeypatch, native, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    assert pick_dtype("auto", torch.device("cpu")) == expected
    assert pick_dtype("float16", torch.device("cpu")) == torch.float16
