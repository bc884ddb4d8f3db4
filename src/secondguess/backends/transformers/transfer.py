"""Move numbers between the host and a GPU, with as few waits for the GPU as possible."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from secondguess.records import Floats


def upload(values: Any, device: torch.device) -> Tensor:
    """Queue the copy. CUDA has read the host's memory when the call returns, and MPS has not."""
    return torch.as_tensor(values).to(device, non_blocking=device.type != "mps")


def download(tensors: Sequence[Tensor]) -> list[Floats]:
    """Fetch all in one copy, as float64, which holds token ids and float32 exactly."""
    if not tensors:
        return []
    flat = torch.cat([tensor.double().flatten() for tensor in tensors]).cpu().numpy()
    pieces = np.split(flat, np.cumsum([tensor.numel() for tensor in tensors])[:-1])
    return [piece.reshape(t.shape).copy() for piece, t in zip(pieces, tensors, strict=True)]


def where_float64_works(values: Tensor) -> Tensor:
    return values.cpu() if values.device.type == "mps" else values
