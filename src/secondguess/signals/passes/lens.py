"""Compute Factoscope's inputs, which need a model's parts by name."""

from typing import Any

import torch
from torch import Tensor, nn

from secondguess.errors import UserError
from secondguess.records import TOP_TOKENS, Floats

_DOWN = ("mlp.down_proj", "mlp.c_proj", "mlp.dense_4h_to_h", "fc2")
_FINAL_NORM = ("norm", "ln_f", "final_layer_norm", "final_layernorm")


def down_projections(model: Any) -> list[nn.Module]:
    """Return each layer's module whose input is the MLP's activations."""
    decoder = model.get_decoder()
    found = [module for name, module in decoder.named_modules() if name.endswith(_DOWN)]
    layers = model.config.get_text_config().num_hidden_layers
    if len(found) != layers or not any(hasattr(decoder, name) for name in _FINAL_NORM):
        raise UserError(
            f"`factoscope` needs one MLP in each layer and a final norm, and finds neither in "
            f"{type(model).__name__}. Leave it out."
        )
    return found


def read(model: Any, states: Tensor, token: int) -> Floats:
    """Return `Features.lens` from the states (L, d) that predict `token`. The last is normed."""
    decoder, states = model.get_decoder(), states.to(model.device)
    norm = next(getattr(decoder, name) for name in _FINAL_NORM if hasattr(decoder, name))
    normed = torch.cat([norm(states[:-1]).to(states.device), states[-1:]])
    logits = model.get_output_embeddings()(normed).float().to(states.device)
    ranks = 1 + (logits > logits[:, token, None]).sum(1, keepdim=True)
    top = logits.softmax(1).topk(TOP_TOKENS)
    embedded = model.get_input_embeddings()(top.indices).float()
    cosines = torch.cosine_similarity(embedded[1:], embedded[:-1], dim=-1)
    columns = [1 / ranks, top.values, nn.functional.pad(cosines, (0, 0, 1, 0))]
    return torch.cat(columns, 1).cpu().numpy()
