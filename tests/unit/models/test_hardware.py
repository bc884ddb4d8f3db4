"""Jobs share one machine's GPUs, cores and memory."""

from types import SimpleNamespace

import pytest
import torch

from secondguess.config.specs import ModelSpec
from secondguess.errors import UserError
from secondguess.models import hardware
from secondguess.models.hardware import pick_dtype
from secondguess.pipeline.cost import Demand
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


@pytest.fixture
def mac(monkeypatch):
    """A machine without CUDA that lists MPS. Setting `dtypes` lets it compute in those."""
    machine, ones = SimpleNamespace(dtypes=[]), torch.ones

    def on_mps(*shape, dtype, device):
        if dtype not in machine.dtypes:
            raise RuntimeError("MPS backend out of memory")  # as in a virtual Mac
        return ones(*shape, dtype=dtype)

    monkeypatch.delenv(gpus.HELD_GPUS, raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", on_mps)
    return machine


def test_auto_is_mps_only_where_that_computes(mac):
    assert hardware.pick_device().type == "cpu"
    with pytest.raises(UserError, match="cannot compute on Apple's MPS .* `device: cpu`"):
        hardware.pick_device("mps")
    mac.dtypes = [torch.float32]
    device = hardware.pick_device()
    assert (device.type, hardware.describe(device)) == ("mps", "Apple MPS")
    assert pick_dtype("auto", device) == torch.float32
    mac.dtypes.append(torch.bfloat16)
    assert pick_dtype("auto", device) == torch.bfloat16
    assert hardware.pick_device("cpu").type == hardware.pick_training_device("mps").type == "cpu"


def test_a_batch_is_halved_when_mps_is_full_and_for_no_other_error(mac, monkeypatch):
    monkeypatch.setattr(torch.mps, "empty_cache", lambda: None)

    def run(batch):
        if len(batch) > 2:
            raise RuntimeError(message)
        return [len(batch)] * len(batch)

    message = "MPS backend out of memory (MPS allocated: 17.9 GiB)"
    assert [*hardware.in_batches(range(5), 4, run)] == [2, 2, 2, 2, 1]
    message = "shapes cannot be multiplied"
    with pytest.raises(RuntimeError, match=message):
        next(hardware.in_batches(range(5), 4, run))


def test_a_model_on_mps_asks_for_no_cuda_card():
    assert Demand(ModelSpec(source="a", device="mps"), 1, 1).gpus == 0
