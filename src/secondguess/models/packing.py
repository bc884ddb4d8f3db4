"""Faster linear layers on x86 processors."""

import platform

import torch
from torch import Tensor, nn


class _PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 256)
        self.bias = linear.bias

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise(
            inputs, self.packed, self.bias, "none", [], ""
        )
        return outputs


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
    if weight.dtype == torch.bfloat16 and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        return
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Linear:
                setattr(parent, name, _PackedLinear(child))
