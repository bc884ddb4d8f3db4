"""Faster linear layers on x86 processors."""

import platform

import torch
from torch import Tensor, nn

from secondguess.models import hardware

# A job's memory has room for a second copy of this many bytes of weights (planning/resources.py).
_WIDEN_BELOW = 8e9


class _PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach().to(dtype), 256)
        self.bias = None if linear.bias is None else linear.bias.detach().to(dtype)

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(
            inputs.to(self.packed.dtype), self.packed, self.bias, "none", [], ""
        )
        return outputs.to(inputs.dtype)


def pack_linear_layers(model: nn.Module) -> None:
    """Put the weights in oneDNN's layout once, where `nn.Linear` does so in every call.

    That call's cost does not depend on the number of rows, so it dominates a tree's last steps.
    The model can no longer be trained, moved or saved.
    """
    weight = next(model.parameters())
    if weight.device.type != "cpu" or platform.machine() != "x86_64":
        return
    if not torch.backends.mkldnn.is_available() or weight.dtype == torch.float16:
        return
    dtype = weight.dtype
    if dtype == torch.bfloat16 and not hardware.has_bfloat16(weight.device):
        if sum(parameter.nbytes for parameter in model.parameters()) > _WIDEN_BELOW:
            return
        # The missing instructions sum in float32 and round once. Doing just that is several times
        # faster than torch's emulation of them.
        dtype = torch.float32
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Linear:
                setattr(parent, name, _PackedLinear(child, dtype))
