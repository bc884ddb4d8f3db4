"""Run a model's ordinary forward pass, which every other way of running it must agree with."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from secondguess.backends.transformers.attention import Watcher, attention_by

Inputs = Mapping[str, Any]  # what a model reads beside the tokens: an image, or an encoder's input
LoadInputs = Callable[[], Inputs]  # An image's pixels take megabytes, so they are made when needed.


def text_config(model: Any) -> Any:
    return model.config.get_text_config(decoder=True)


@contextmanager
def own_attention(model: Any) -> Iterator[None]:
    """torch's fused attention leaves out Gemma 2's cap on the scores, so that needs the eager."""
    with ExitStack() as stack:
        if getattr(text_config(model), "attn_logit_softcapping", None):
            stack.enter_context(attention_by(model, "eager"))
        yield


def on_device(model: Any, inputs: Inputs) -> dict[str, Any]:
    def moved(value: Tensor) -> Tensor:
        return value.to(model.device, model.dtype if value.is_floating_point() else value.dtype)

    return {key: moved(v) if isinstance(v, Tensor) else v for key, v in inputs.items()}


def decoder_input(model: Any, prompt: Sequence[int], inputs: Inputs) -> tuple[list[int], Inputs]:
    """Return the tokens that precede an answer, and all else. An encoder takes the prompt."""
    if not model.config.is_encoder_decoder:
        return [*prompt], inputs
    settings = model.generation_config
    start = settings.decoder_start_token_id
    inputs = {**inputs, "input_ids": torch.as_tensor([prompt])}
    return [settings.bos_token_id if start is None else start], inputs


def states_of(model: Any, output: Any) -> list[Tensor]:
    """Return the decoder's states as L + 1 of (B, tokens, d), whatever shape the model has."""
    states = (
        output.decoder_hidden_states if model.config.is_encoder_decoder else output.hidden_states
    )
    rows = len(output.logits)

    def single(state: Tensor) -> Tensor:
        if state.ndim == 4:  # Several residual streams: Gemma 3n has them first, others third.
            is_first = hasattr(text_config(model), "altup_num_inputs")
            return state[0] if is_first else state.mean(2)
        return state if len(state) == rows else state.transpose(0, 1)

    states = [single(state) for state in states if isinstance(state, Tensor)]
    width = max(state.shape[-1] for state in states)  # OPT-350m narrows its last
    return [nn.functional.pad(state, (0, width - state.shape[-1])) for state in states]


def _lengthened(inputs: Inputs, length: int) -> dict[str, Any]:
    """Let the inputs that have an entry for each of the prompt's tokens cover the answer too."""
    found = dict(inputs)
    for key, value in inputs.items():
        if key.endswith(("token_type_ids", "cross_attention_mask")):
            more = value[:, -1:].repeat_interleave(length - value.shape[1], 1)
            found[key] = torch.cat([value, more], 1)
    return found


def forward(
    model: Any, sequences: Sequence[Sequence[int]], inputs: Inputs, keep: int = 1, **options: Any
) -> tuple[Tensor, list[Tensor]]:
    """Return the last `keep` tokens' logits (B, keep, V), and all tokens' states.

    The sequences are equally long. Of an encoder-decoder, they are the decoder's.
    """
    tokens = torch.as_tensor(sequences, device=model.device)
    if model.config.is_encoder_decoder:
        given = on_device(model, inputs) | {"decoder_input_ids": tokens}
    else:
        given = on_device(model, _lengthened(inputs, tokens.shape[1])) | {"input_ids": tokens}
        given["attention_mask"] = torch.ones_like(tokens)
    if "logits_to_keep" in inspect.signature(model.forward).parameters:
        given["logits_to_keep"] = keep
    with own_attention(model):
        output = model(**given, **options, use_cache=False, output_hidden_states=True)
    return output.logits[:, -keep:], states_of(model, output)


def watched_forward(
    model: Any, sequence: Sequence[int], inputs: Inputs, watcher: Watcher
) -> tuple[Tensor, list[Tensor]]:
    """Show the watcher each layer's attention weights as they appear, so that only one's exist."""
    positions, layers = torch.arange(len(sequence), device=model.device)[None], [0]

    def show(module: nn.Module, _: Any, output: Any) -> None:
        for weights in output[1:] if isinstance(output, tuple) else ():
            if isinstance(weights, Tensor) and weights.shape[2:] == (len(sequence),) * 2:
                watcher(layers[0], positions, weights.float().permute(0, 2, 1, 3)[None])
                layers[0] += 1
                return

    def is_attention(module: nn.Module) -> bool:
        return type(module).__name__.endswith("Attention")

    # Older architectures return their weights only if they are asked to.
    must_ask = "output_attentions" in inspect.signature(model.forward).parameters
    with attention_by(model, "eager"), ExitStack() as hooks:
        for module in filter(is_attention, model.get_decoder().modules()):
            if not any(map(is_attention, module.children())):
                hooks.enter_context(module.register_forward_hook(show))
        return forward(
            model, [sequence], inputs, **({"output_attentions": True} if must_ask else {})
        )
