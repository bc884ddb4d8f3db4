"""The checks that need torch: of each model's architecture, and of the GPU that a job gets."""

import platform
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import torch
from huggingface_hub import constants

from secondguess.config.specs import ModelCheck
from secondguess.doctor.architecture import check_architecture
from secondguess.doctor.findings import Finding, finding_of
from secondguess.models import hardware, hub
from secondguess.pipeline.cost import gpu_gigabytes, weight_bytes


def check_models(checks: Sequence[ModelCheck]) -> Iterator[Finding]:
    def runs(check: ModelCheck) -> str:
        revision = hub.fetch_config(check.model)
        return f"{check_architecture(check.model, check.role, revision)} can be run"

    return (finding_of(check.model.title, partial(runs, check)) for check in checks)


def _check_cache() -> Finding:
    cache = constants.HF_HUB_CACHE
    if Path(cache).is_dir():
        return Finding("Model cache", f"the node sees {cache}")
    remedy = "Point HF_HOME at a disk that all nodes see."
    return Finding("Model cache", f"The node does not see {cache}. {remedy}", "problem")


def _describe_gpu() -> str:
    card = hardware.describe(hardware.pick_device("cuda"))
    return f"torch {torch.__version__} computes on {card}. {hardware.describe_driver()}"


def check_gpu(checks: Sequence[ModelCheck]) -> Iterator[Finding]:
    """Check the driver, and that each model fits on as many of this card as it asks for."""
    yield (driver := finding_of("GPU", _describe_gpu))
    if driver.is_fault:
        return
    card = torch.device("cuda")
    memory = torch.cuda.get_device_properties(card).total_memory / 2**30
    for check in checks:
        model, dtype = check.model, hardware.pick_dtype(check.model.dtype, card)
        needed = gpu_gigabytes(weight_bytes(check.parameters, dtype.itemsize, check.packed_bytes))
        text = (
            f"needs about {needed:.0f} GB in {str(dtype).removeprefix('torch.')}, and has "
            f"{model.gpus} card(s) of {memory:.0f} GB"
        )
        if needed > memory * model.gpus:
            remedy = "Raise its `gpus`, choose another SECONDGUESS_GPU_TYPE or a 16-bit `dtype`."
            yield Finding(model.title, f"It {text}. {remedy}", "problem")
        else:
            yield Finding(model.title, text)


def check_without_cuda(checks: Sequence[ModelCheck]) -> Finding:
    def describe() -> str:
        if any(hardware.pick_device(check.model.device).type == "mps" for check in checks):
            return "models run on Apple's MPS, which is untested. `device: cpu` avoids it"
        return "none is used, so the models run on the processor"

    return finding_of("GPU", describe)


def check_node(checks: Sequence[ModelCheck]) -> Iterator[Finding]:
    """Check a compute node, after the login node has put the models' configs into the cache."""
    yield Finding("Node", f"a job starts on {platform.node()}")
    if not all(part.fingerprint for check in checks for part in check.model.parts):
        yield _check_cache()
    if wanted := [check for check in checks if check.model.may_use_cuda]:
        yield from check_gpu(wanted)
