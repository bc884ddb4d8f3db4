"""What a model's config says of its architecture. Planning reads this, so it needs no torch."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from secondguess.errors import UserError

Config = Mapping[str, Any]  # the content of a config.json

# These keys size recurrent, convolutional and linear-attention layers.
_NOT_ATTENTION = (
    *("state_size", "mamba_", "ssm_", "linear_conv", "linear_attn", "conv_L_cache", "lru_width"),
    *("attention_hidden_size", "qk_dim_factor", "lsh_", "hybrid_override"),
)
_ATTENTION_LAYERS = {"attention", "full_attention", "sliding_attention", "chunked_attention"}


def known_config(source: str, revision: str | None) -> Config:
    """Return a model's config if it is in its folder or in the Hub's cache, and otherwise {}."""
    file: object = Path(source).expanduser() / "config.json"
    if not Path(source).expanduser().is_dir():
        from huggingface_hub import try_to_load_from_cache

        with suppress(ValueError):  # A name that is no Hub id is refused elsewhere.
            file = try_to_load_from_cache(source, "config.json", revision=revision)
    if not isinstance(file, str | Path) or not Path(file).is_file():
        return {}
    try:
        return dict(json.loads(Path(file).read_bytes()))
    except ValueError:  # Loading the model explains that.
        return {}


def takes_images(config: Config) -> bool:
    return any(
        key.startswith(("vision", "visual", "image_token")) and config[key] for key in config
    )


def describe_blindness(name: str) -> str:
    return (
        f"{name} reads no images, and its questions have them. Name a vision-language model, or "
        "keep this one to other `datasets`. To ask without the images, set the dataset's "
        "`columns: {image: false}`."
    )


def attention_lack(config: Config) -> str | None:
    """Say why a model has no attention weights over its prompt in every layer, if it has none."""
    if config.get("is_encoder_decoder"):
        return "is an encoder-decoder, whose answer attends to its prompt in other layers"
    text = config.get("text_config") or config
    if kinds := text.get("layer_types"):
        is_mixed = not {*kinds} <= _ATTENTION_LAYERS
    else:
        is_mixed = any(key.startswith(_NOT_ATTENTION) and text[key] for key in text)
    return "has layers without ordinary attention" if is_mixed else None


def check_needs(
    name: str, config: Config, attention_readers: Sequence[str], reads_images: bool
) -> None:
    """Refuse a study that asks of a model what its config rules out."""
    if config and reads_images and not takes_images(config):
        raise UserError(describe_blindness(name))
    if attention_readers and (lack := attention_lack(config)):
        raise UserError(
            f"{name} {lack}, so it cannot serve {', '.join(attention_readers)}. Leave those "
            "detectors out. If `all` chose them, just run the same command again."
        )


def generating_class(config: Any) -> str:
    """Return the name of the Auto class that generates with a loaded config's model."""
    from transformers.models.auto import modeling_auto as classes

    kind = config.model_type
    if kind in classes.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES:
        return "AutoModelForImageTextToText"
    if kind in classes.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES and (
        config.is_encoder_decoder or kind not in classes.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    ):
        return "AutoModelForSeq2SeqLM"
    return "AutoModelForCausalLM"
