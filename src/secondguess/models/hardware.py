"""Where a model runs, in which dtype, and what happens when memory runs out."""

import logging
import platform
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import torch

from secondguess.errors import UserError

Item = TypeVar("Item")
Result = TypeVar("Result")
log = logging.getLogger(__name__)


def pick_device(device: str = "auto") -> torch.device:
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda" and not torch.cuda.is_available():
        raise UserError(
            f"The study asks for `device: cuda`, but torch {torch.__version__} sees no GPU. "
            "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, or set `device: auto`."
        )
    return torch.device(device)


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def pick_dtype(dtype: str, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 where the hardware multiplies it natively; emulating it is slow."""
    if dtype != "auto":
        chosen: torch.dtype = getattr(torch, dtype)
        return chosen
    return torch.bfloat16 if has_bfloat16(device) else torch.float32


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return f"{name}, {torch.get_num_threads()} thread(s)"


def in_batches(
    items: Sequence[Item], size: int, run: Callable[[Sequence[Item]], Sequence[Result]]
) -> Iterator[Result]:
    """Yield `run`'s results batch by batch, halving the batch whenever GPU memory runs out."""
    done = 0
    while done < len(items):
        batch = items[done : done + size]
        try:
            results = run(batch)
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise UserError(
                    "The GPU ran out of memory on a single input. Spread the model over more "
                    "cards (`gpus: 2`), use `dtype: bfloat16`, or lower `max_new_tokens`."
                ) from None
        else:
            done += len(batch)
            yield from results
            continue
        # Outside the handler, whose traceback would keep the failed batch's tensors alive.
        size = len(batch) // 2
        torch.cuda.empty_cache()
        log.warning("Out of GPU memory: going on with batches of %d.", size)
