"""Speed up linear layers on x86 processors, through two private operators of torch."""

import logging
import platform
from functools import cached_property

import torch
from torch import Tensor, nn

from secondguess.models import hardware

log = logging.getLogger(__name__)

# A job's memory has room for a second copy of this many bytes of weights (pipeline/resources.py).
_WIDEN_BELOW = 8e9


class _PackedLinear(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach().to(dtype), 256)
        self.bias = None if bias is None else bias.detach().to(dtype)
        self.out_features, self.in_features = weight.shape
        self._dtype = weight.dtype

    @cached_property
    def weight(self) -> Tensor:
        """Some models read a layer's weight themselves. Only those layers get a second copy."""
        dense: Tensor = self.packed.to_dense()
        return dense.to(self._dtype)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(
            inputs.to(self.packed.dtype), self.packed, self.bias, "none", [], ""
        )
        return outputs.to(inputs.dtype)


def _packing_works(dtype: torch.dtype) -> bool:
    """Tell whether the private operators exist and still compute a linear layer."""
    # These small integers and their products are exact even in bfloat16.
    weight = torch.arange(12, dtype=dtype).view(4, 3)
    inputs, bias = weight[None, :2], weight[:, 0].contiguous()
    try:
        return torch.equal(_PackedLinear(weight, bias, dtype)(inputs), inputs @ weight.T + bias)
    except (AttributeError, RuntimeError, TypeError):
        return False


def pack_linear_layers(model: nn.Module) -> None:
    """Put the weights in oneDNN's layout once, where `nn.Linear` does so in every call.

    That call's cost does not depend on the number of rows, so it dominates a tree's last steps.
    The model can no longer be trained, moved or saved.
    """
    weight = next(model.parameters())
    dtype = weight.dtype
    if weight.device.type != "cpu" or platform.machine() != "x86_64" or dtype == torch.float16:
        return
    if dtype == torch.bfloat16 and not hardware.has_bfloat16(weight.device):
        if sum(parameter.nbytes for parameter in model.parameters()) > _WIDEN_BELOW:
            return
        # The missing instructions sum in float32 and round once. Doing just that is several times
        # faster than torch's emulation of them.
        dtype = torch.float32
    if not _packing_works(dtype):
        log.info("This torch cannot pack weights for oneDNN, so the plain linear layers run.")
        return
    # The list leaves out the linear layers, or it would keep every old weight beside its copy.
    for parent in [module for module in model.modules() if type(module) is not nn.Linear]:
        for name, child in parent.named_children():
            if type(child) is nn.Linear:
                setattr(parent, name, _PackedLinear(child.weight, child.bias, dtype))
