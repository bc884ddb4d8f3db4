"""Check from a model's config and tokenizer, without its weights, that it can take its role."""

import contextlib
from typing import Any

import torch
import transformers

from secondguess.config.specs import ModelSpec
from secondguess.errors import UserError, first_line
from secondguess.models.architectures import generating_class
from secondguess.models.loading import load_config, load_tokenizer, missing_package
from secondguess.models.pairs import check_one_output, nli_columns

_CLASSES = {
    "nli": "AutoModelForSequenceClassification",
    "similarity": "AutoModelForSequenceClassification",
}


def _check_quantisation(config: Any) -> None:
    """Raise ImportError for a missing package. This machine's lack of a GPU is no fault."""
    from transformers.quantizers.auto import AutoHfQuantizer

    if settings := getattr(config, "quantization_config", None):
        with contextlib.suppress(RuntimeError):
            AutoHfQuantizer.from_config(settings).validate_environment(device_map=None)


def _without_weights(spec: ModelSpec, role: str, config: Any) -> Any:
    name = generating_class(config) if role == "generator" else _CLASSES[role]
    try:
        _check_quantisation(config)
        with torch.device("meta"):
            auto_class = getattr(transformers, name)
            return auto_class.from_config(config, trust_remote_code=spec.trust_remote_code)
    except ImportError as error:
        raise missing_package(spec, error) from None
    except ValueError as error:
        raise UserError(
            f"{spec.source} cannot be built as {name}: {first_line(error)}\nName another "
            "model in that place of the study."
        ) from None


def check_architecture(spec: ModelSpec, role: str, revision: str) -> str:
    """Raise what a job would, or else return the name of the model's architecture."""
    config = load_config(spec, revision)
    load_tokenizer(spec, revision)
    if role not in {"generator", *_CLASSES}:  # any encoder gives embeddings
        return str(config.model_type)
    model = _without_weights(spec, role, config)
    if role == "nli":
        nli_columns(config.id2label.items(), "`helpers.nli` or the label `nli`")
    elif role == "similarity":
        check_one_output(config)
    return type(model).__name__
