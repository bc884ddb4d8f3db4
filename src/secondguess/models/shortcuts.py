"""Spare a cross-encoder work that cannot change its logits, through transformers' internals."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

_BERTS = {"bert", "roberta", "xlm-roberta"}
log = logging.getLogger(__name__)


@torch.inference_mode()
def take_shortcuts(model: Any) -> list[str]:
    """Install each shortcut that leaves a probe's logits as they were, and return their names."""
    kind, shortcuts = model.config.model_type, list[Callable[[Any, ExitStack], None]]()
    if kind in {*_BERTS, "deberta", "deberta-v2"}:
        shortcuts.append(_keep_only_first_token)
    if kind in _BERTS:
        shortcuts.append(_attend_from_first_token)
    if kind == "deberta-v2":
        shortcuts += [_skip_unreachable_distances, _fuse_deberta_attention]
    if kind in {*_BERTS, "deberta-v2"} and model.device.type == "cpu":  # A GPU would have to wait.
        shortcuts.append(_project_distinct_tokens)
    if not shortcuts:
        return []
    ids = torch.tensor([[4, 5, 6, 7, 8, 9], [4, 5, 10, 11, 12, 13]]) % model.config.vocab_size
    mask = torch.arange(6) < torch.tensor([[6], [4]])

    def probe() -> Any:
        output = model(input_ids=ids.to(model.device), attention_mask=mask.long().to(model.device))
        return output.logits.float().cpu().numpy()

    expected, rounding, taken = probe(), torch.finfo(model.dtype).eps ** 0.5, []
    for install in shortcuts:
        with ExitStack() as undo:
            try:
                install(model, undo)
                np.testing.assert_allclose(probe(), expected, rounding, rounding)
            except Exception as error:  # changed internals can fail in any way
                log.info("The cross-encoder runs without %s: %r", install.__name__, error)
            else:
                undo.pop_all()
                taken.append(install.__name__)
    return taken


def _replace_forward(module: Any, forward: Callable[..., Any], undo: ExitStack) -> None:
    undo.callback(setattr, module, "forward", module.forward)
    module.forward = forward


def _keep_only_first_token(model: Any, undo: ExitStack) -> None:
    """Drop the other tokens after the last attention, since the classifier reads only the first."""
    output = model.base_model.encoder.layer[-1].attention.output
    hook = output.register_forward_pre_hook(lambda _, states: tuple(s[:, :1] for s in states))
    undo.callback(hook.remove)


def _attend_from_first_token(model: Any, undo: ExitStack) -> None:
    """Let the last layer project no keys or values, since it has only the first token's query.

    The keys' weights move onto that query, and the values' apply to the weighted sum of states. The
    keys' bias adds the same to every score, and so drops out.
    """
    own = model.base_model.encoder.layer[-1].attention.self
    shape = own.num_attention_heads, own.attention_head_size, -1

    def forward(states: Tensor, attention_mask: Tensor | None = None, **_: Any) -> Any:
        query = own.query(states[:, 0]).view(-1, *shape[:2])
        query = torch.einsum("bhw,hwd->bhd", query, own.key.weight.view(shape))
        mask = None if attention_mask is None else attention_mask[:, :, :1]
        mixed = nn.functional.scaled_dot_product_attention(
            query[:, None], states[:, None], states[:, None], mask, scale=own.scaling
        )
        output = torch.einsum("bhd,hwd->bhw", mixed[:, 0], own.value.weight.view(shape))
        return (output.flatten(1) + own.value.bias).to(states.dtype)[:, None], None

    _replace_forward(own, forward, undo)


def _skip_unreachable_distances(model: Any, undo: ExitStack) -> None:
    """Hand each DeBERTa v2 or v3 layer only the relative positions that its input can have.

    It projects and multiplies all 512 for every pair, which is most of the work on short texts.
    """

    def narrow(full: int, attention: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, Any]:
        span = attention.pos_ebd_size = min(args[0].shape[1], full)
        table = kwargs["rel_embeddings"][full - span : full + span]
        return args, {**kwargs, "rel_embeddings": table}

    for layer in model.base_model.encoder.layer:
        attention, full = layer.attention.self, layer.attention.self.pos_ebd_size
        hook = attention.register_forward_pre_hook(partial(narrow, full), with_kwargs=True)
        undo.callback(hook.remove)
        undo.callback(setattr, attention, "pos_ebd_size", full)


def _fuse_deberta_attention(model: Any, undo: ExitStack) -> None:
    """Multiply all pairs by one table of relative positions, and give the result to a fused kernel.

    transformers copies the table for each pair. The last layer needs only the first token's query.
    """

    def forward(
        own: Any, rows: int | None, states: Tensor, mask: Tensor, *_: Any, **given: Any
    ) -> Any:
        def by_head(values: Tensor) -> Tensor:
            return torch.unflatten(values, -1, (own.num_attention_heads, -1)).transpose(-3, -2)

        query = by_head(own.query_proj(states[:, :rows]))  # (B, heads, tokens, width)
        key, value = by_head(own.key_proj(states)), by_head(own.value_proj(states))
        span, table, scale = own.pos_ebd_size, given["rel_embeddings"], (3 * key.shape[3]) ** -0.5

        def with_positions(content: Tensor, project: Any, distances: Tensor) -> Tensor:
            products = torch.einsum("bhtw,hpw->bhtp", content, by_head(project(table) * scale))
            index = (distances + span).clamp(0, 2 * span - 1)
            return products.gather(3, index.expand(*content.shape[:2], -1, -1))

        distances = given["relative_pos"][0]  # (queries, keys)
        bias = with_positions(query, own.key_proj, distances[:rows])
        bias += with_positions(key, own.query_proj, -distances[:, :rows]).mT
        bias.masked_fill_(mask[:, :, :1] == 0, -torch.inf)
        output = nn.functional.scaled_dot_product_attention(query, key, value, bias, scale=scale)
        return output.transpose(1, 2).flatten(2), None

    layers = model.base_model.encoder.layer
    for layer in layers:
        own = layer.attention.self
        if not own.share_att_key or {*own.pos_att_type} != {"c2p", "p2c"}:
            raise NotImplementedError("it has other kinds of relative attention")
        _replace_forward(own, partial(forward, own, 1 if layer is layers[-1] else None), undo)


def _project_distinct_tokens(model: Any, undo: ExitStack) -> None:
    """Project each distinct embedding once in the first layer. A question's pairs share most."""

    def once_each(project: Callable[[Tensor], Tensor], states: Tensor) -> Tensor:
        rows = states.flatten(0, -2)
        marks = rows[:, :16].detach().double().cumsum(1).sum(1).numpy()
        _, first, same = map(torch.from_numpy, np.unique(marks, True, True))
        if not torch.equal((distinct := rows[first]).index_select(0, same), rows):
            return project(states)
        return project(distinct).index_select(0, same).view(*states.shape[:-1], -1)

    for name, child in model.base_model.encoder.layer[0].attention.self.named_children():
        if name.startswith(("query", "key", "value")):
            _replace_forward(child, partial(once_each, child.forward), undo)
