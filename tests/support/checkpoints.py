"""Adapters and quantised copies of a model, as their libraries save them."""

import warnings

import peft
import torch
import transformers as tf


def load(folder, **options):
    return tf.AutoModelForCausalLM.from_pretrained(folder, **options).eval()


def save_adapter(model, folder, config=None, seed=0, **options):
    """Save an adapter with random weights, and return PEFT's model that has them."""
    torch.manual_seed(seed)
    with warnings.catch_warnings(action="ignore"):
        adapted = peft.get_peft_model(model, config or peft.LoraConfig(task_type="CAUSAL_LM"))
        for weight in (weight for weight in adapted.parameters() if weight.requires_grad):
            weight.data += 0.1 * torch.randn_like(weight)
        adapted.save_pretrained(folder, **options)
    return adapted.eval()


def save_compressed(model, folder, group_size=16):
    """Round the linear layers to 4 bits and save them packed. `model` keeps the rounded values."""
    from compressed_tensors import quantization
    from compressed_tensors.compressors import ModelCompressor

    weights = {"num_bits": 4, "strategy": "group", "group_size": group_size}
    groups = {"all": {"targets": ["Linear"], "weights": weights}}
    packed = load(model.name_or_path, dtype=model.dtype)
    config = quantization.QuantizationConfig(config_groups=groups, ignore=["lm_head"])
    quantization.apply_quantization_config(packed, config)
    for name, layer in packed.named_modules():
        if hasattr(layer, "weight_scale"):
            grouped = layer.weight.data.unflatten(1, (-1, group_size))
            scale = grouped.abs().amax(2, keepdim=True) / 7
            layer.weight_scale.data = scale[..., 0]
            model.get_submodule(name).weight.data = ((grouped / scale).round() * scale).flatten(1)
    compressor = ModelCompressor.from_pretrained_model(packed, "pack-quantized")
    compressor.compress_model(packed)
    packed.save_pretrained(folder)
    compressor.update_config(str(folder))
