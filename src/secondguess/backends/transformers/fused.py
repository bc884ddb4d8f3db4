"""Call torch's fused attention kernels through the private operators that give a log-sum-exp.

With that, attention over several parts of a sequence merges into attention over the whole.
"""

import logging
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

from secondguess.errors import first_line
from secondguess.models import hardware

log = logging.getLogger(__name__)

# It takes queries (N, heads, M, width), keys and values (N, heads, S, width), any additive mask
# (N, 1, M or 1, S), whether to be causal, and the scale. It gives the outputs, and the scores'
# log-sum-exp (N, heads, M).
Kernel = Callable[[Tensor, Tensor, Tensor, Tensor | None, bool, float], tuple[Tensor, Tensor]]
MOST_BLOCKS = 2**16 - 1  # CUDA's limit on that axis of a launch


def additive(hidden: Tensor, dtype: torch.dtype) -> Tensor:
    """Return a mask that is finite, so that a query which sees no key gets no weight in a merge."""
    keys = hidden.shape[-1]
    # CUDA's kernel needs aligned rows.
    mask = hidden.new_zeros(*hidden.shape[:-1], keys + -keys % 16, dtype=dtype)[..., :keys]
    return mask.masked_fill_(hidden, max(torch.finfo(dtype).min, -1e30))


def on_processor(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, is_causal: bool, scale: float
) -> tuple[Tensor, Tensor]:
    output, total = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(
        query, key, value, is_causal=is_causal, attn_mask=mask, scale=scale
    )
    return output, total


def _widened(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, is_causal: bool, scale: float
) -> tuple[Tensor, Tensor]:
    """Without 16-bit instructions, copying to float32 is quicker than torch's emulation of them."""
    mask = None if mask is None else mask.float()
    return on_processor(query.float(), key.float(), value.float(), mask, is_causal, scale)


def on_cuda(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, is_causal: bool, scale: float
) -> tuple[Tensor, Tensor]:
    mask = None if mask is None else mask.expand(*query.shape[:3], -1)
    output, total, *_ = torch.ops.aten._scaled_dot_product_efficient_attention(
        query, key, value, mask, compute_log_sumexp=True, is_causal=is_causal, scale=scale
    )
    return output, total[:, :, : query.shape[2]]  # which is padded


def _check(kernel: Kernel, device: torch.device, dtype: torch.dtype, width: int) -> None:
    """Raise an error unless the kernel follows the formula, under each kind of mask."""
    numbers = torch.arange(3 * 2 * 3 * 8 * width).sin().to(dtype).view(3, 2, 3, 8, width)
    query, key, value = numbers.transpose(1, 2)[:, :, :, :5].float()
    given = numbers.to(device).transpose(1, 2)[:, :, :, :5]  # with gaps, as the pool's blocks have
    later = torch.ones(3, 1, 5, 5, dtype=torch.bool).triu(1)
    beyond = torch.arange(5) >= torch.tensor([5, 2, 0]).view(3, 1, 1, 1)
    rounding = max(4 * torch.finfo(dtype).eps, 1e-4)
    for hidden, is_causal in ((later, True), (later, False), (beyond, False)):
        mask = None if is_causal else additive(hidden.to(device), dtype)
        found = kernel(given[0], given[1], given[2], mask, is_causal, 1 / width)
        output, total = (tensor.cpu().float() for tensor in found)
        scores = (query @ key.mT / width).masked_fill(hidden, -torch.inf)
        # A block of which nothing is seen only has to be finite, and to vanish beside any other.
        errors = [(output - scores.softmax(-1) @ value)[:2], 0 * output]
        errors.append(total.exp() / 5 - scores.exp().mean(-1))
        if not all(error.abs().max() <= rounding for error in errors):
            raise RuntimeError("its numbers differ from the formula's")


@cache
def kernel_for(device: torch.device, dtype: torch.dtype, width: int) -> Kernel | None:
    """Return the fused kernel for heads of this width, if there is one that works here."""
    kernel = {"cpu": on_processor, "cuda": on_cuda}.get(device.type)
    if kernel is None:
        return None
    is_native = dtype.itemsize > 2 or (dtype == torch.bfloat16 and hardware.has_bfloat16(device))
    if kernel is on_processor and not is_native:
        kernel = _widened
    try:
        _check(kernel, device, dtype, width)
    except (AttributeError, RuntimeError, TypeError, ValueError) as error:
        if hardware.is_out_of_memory(error):
            raise
        log.info("Attention on %s is not fused: %s", device, first_line(error))
        return None
    return kernel
