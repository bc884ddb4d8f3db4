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
from secondguess.pipeline.cost import gpu_gigabytes


def check_models(checks: Sequence[ModelCheck]) -> Iterator[Finding]:
    def runs(check: ModelCheck) -> str:
        revision = hub.fetch_config(check.model)
        return f"{check_architecture(check.model, check.role, revision)} can be run"

    return (finding_of(check.model.source, partial(runs, check)) for check in checks)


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
        needed = gpu_gigabytes(check.parameters, dtype.itemsize)
        text = (
            f"needs about {needed:.0f} GB in {str(dtype).removeprefix('torch.')}, and has "
            f"{model.gpus} card(s) of {memory:.0f} GB"
        )
        if needed > memory * model.gpus:
            remedy = "Raise its `gpus`, choose another SECONDGUESS_GPU_TYPE or a 16-bit `dtype`."
            yield Finding(model.source, f"It {text}. {remedy}", "problem")
        else:
            yield Finding(model.source, text)


def check_node(checks: Sequence[ModelCheck]) -> Iterator[Finding]:
    """Check a compute node, after the login node has put the models' configs into the cache."""
    yield Finding("Node", f"a job starts on {platform.node()}")
    if not all(check.model.fingerprint for check in checks):
        yield _check_cache()
    if wanted := [check for check in checks if check.model.device != "cpu"]:
        yield from check_gpu(wanted)
