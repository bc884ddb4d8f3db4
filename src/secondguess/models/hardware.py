"""Choose a model's device and dtype, and fit its batches into memory."""

import logging
import os
import platform
from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn, TypeVar

import torch

from secondguess.errors import UserError, first_line
from secondguess.runtime.gpus import HELD_GPUS, query_gpus

Item = TypeVar("Item")
Result = TypeVar("Result")
log = logging.getLogger(__name__)


def pick_device(device: str = "auto") -> torch.device:
    """Return the device. `auto` prefers a GPU, and a job that holds one must use it."""
    held = int(os.environ.get(HELD_GPUS, 0))
    if device == "auto" and not held and not torch.cuda.is_available():
        device = "mps" if _mps_computes(torch.float32) else "cpu"
    elif device == "mps" and not _mps_computes(torch.float32):
        raise UserError(
            f"torch {torch.__version__} cannot compute on Apple's MPS here, which needs a Mac with "
            "Apple silicon and a recent macOS. Remove `device`, or set `device: cpu`."
        )
    if device in {"cpu", "mps"}:
        return torch.device(device)
    if fault := _cuda_fault(max(held, 1)):
        raise UserError(
            f"torch {torch.__version__} {fault}. {describe_driver()}\n{_remedy()} To run on the "
            "processor instead, set `device: cpu` for each model."
        )
    return torch.device("cuda")


def pick_training_device(device: str = "auto") -> torch.device:
    """Return the device for a trained detector. They are small, so on a Mac it is the processor."""
    picked = pick_device(device)
    return torch.device("cpu") if picked.type == "mps" else picked


def _mps_computes(dtype: torch.dtype) -> bool:
    """A virtual Mac lists the device, and fails only when it is used."""
    if not torch.backends.mps.is_available():
        return False
    try:
        ones = torch.ones(2, 2, dtype=dtype, device="mps")
        return (ones @ ones).sum().item() == 8
    except (RuntimeError, TypeError):
        return False


def _cuda_fault(count: int) -> str | None:
    """Say why torch cannot compute on `count` GPUs, if it cannot."""
    if not torch.cuda.is_available():
        return "sees no GPU"
    if torch.cuda.device_count() < count:
        return f"sees only {torch.cuda.device_count()} of the job's {count} GPUs"
    try:
        for index in range(count):  # a GPU that is too old is listed, and fails only in a kernel
            torch.ones(1, device=torch.device("cuda", index)).add(1).item()
    except RuntimeError as error:
        return f"cannot compute on the GPU ({first_line(error)})"
    return None


def describe_driver() -> str:
    gpus = query_gpus("name", "driver_version")
    if not gpus:
        return "`nvidia-smi` finds no NVIDIA driver here."
    name, driver = gpus[0]
    return f"The card is {name}, with driver {driver}."


def _remedy() -> str:
    if not torch.version.cuda:
        return "This torch was built without CUDA. Install a CUDA build, as docs/cluster.md says."
    return (
        f"This torch was built for CUDA {torch.version.cuda}. CUDA 13 needs driver 580 or newer "
        "and has no kernels for a V100 or older card, while the cu126 build runs those, from "
        "driver 525 on. Install the build that suits, as docs/cluster.md says, or choose another "
        "SECONDGUESS_GPU_TYPE."
    )


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    if device.type == "mps":
        return _mps_computes(torch.bfloat16)
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def pick_dtype(dtype: str, device: torch.device) -> torch.dtype:
    """Return the dtype. `auto` is bfloat16 only where it is native, since emulation is slow."""
    if dtype != "auto":
        chosen: torch.dtype = getattr(torch, dtype)
        return chosen
    return torch.bfloat16 if has_bfloat16(device) else torch.float32


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "mps":
        return "Apple MPS"
    name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return f"{name}, {torch.get_num_threads()} thread(s)"


def is_out_of_memory(error: BaseException) -> bool:
    """MPS raises a plain RuntimeError, when memory is full or one tensor is too large for it."""
    of_mps = ("MPS backend out of memory", "Invalid buffer size")
    return isinstance(error, torch.OutOfMemoryError) or str(error).startswith(of_mps)


def refuse_single_input(error: RuntimeError) -> NoReturn:
    """Explain that one input alone has exhausted the GPU's memory, or raise any other error."""
    if not is_out_of_memory(error):
        raise error
    raise UserError(
        "The GPU ran out of memory on a single input. Spread the model over more "
        "cards (`gpus: 2`), use `dtype: bfloat16`, or lower `max_new_tokens`."
    ) from None


def halved(size: int, error: RuntimeError) -> int:
    """Return the batch size to go on with if GPU memory ran out, and raise any other error."""
    if size == 1 or not is_out_of_memory(error):
        refuse_single_input(error)
    log.warning("Out of GPU memory: going on with batches of %d.", size // 2)
    return size // 2


def release_memory() -> None:
    (torch.mps if torch.backends.mps.is_available() else torch.cuda).empty_cache()


def in_batches(
    items: Sequence[Item], size: int, run: Callable[[Sequence[Item]], Sequence[Result]]
) -> Iterator[Result]:
    """Yield `run`'s results batch by batch, halving the batch whenever GPU memory runs out."""
    done = 0
    while done < len(items):
        batch = items[done : done + size]
        try:
            results = run(batch)
        except RuntimeError as error:
            size = halved(len(batch), error)
        else:
            done += len(batch)
            yield from results
            continue
        # Outside the handler, whose traceback would keep the failed batch's tensors alive.
        release_memory()


def in_token_batches(
    lengths: Sequence[int], tokens: int, run: Callable[[Sequence[int]], Sequence[Result]]
) -> Iterator[tuple[int, Result]]:
    """Yield each input's index and result, longest first, in padded batches of up to `tokens`."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    start = 0
    while start < len(order):
        batch = order[start : start + max(1, tokens // lengths[order[start]])]
        yield from zip(batch, in_batches(batch, len(batch), run), strict=True)
        start += len(batch)
