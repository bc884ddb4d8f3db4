"""Put a PEFT adapter into a loaded model."""

import logging
import warnings
from pathlib import Path
from typing import Any

import peft
import torch
from peft.tuners.tuners_utils import BaseTunerLayer
from peft.utils import load_peft_weights
from safetensors import SafetensorError

from secondguess.config.specs import ModelSpec
from secondguess.errors import UserError, first_line

_TEXT_PART = "model.language_model"

log = logging.getLogger(__name__)


def with_adapter(model: Any, spec: ModelSpec, folder: str) -> Any:
    """Return transformers' own model, with the adapter merged or else with its layers inside."""
    name, base = spec.parts[-1].source, None
    try:
        config: Any = peft.PeftConfig.from_pretrained(folder)
        base = config.base_model_name_or_path
        with warnings.catch_warnings(), torch.random.fork_rng([]):  # it may be a user's program
            warnings.simplefilter("ignore")  # PEFT's advice is for training
            renamed = getattr(model, "_checkpoint_conversion_mapping", None)
            weights = load_peft_weights(folder, device="cpu", key_mapping=renamed)
            if _is_for_text_part(model, weights):
                renamed = {r"^model\.": f"{_TEXT_PART}."}
                config.exclude_modules = config.exclude_modules or rf"(?!{_TEXT_PART}|lm_head).*"
                weights = load_peft_weights(folder, device="cpu", key_mapping=renamed)
            _grow_vocabulary(model, weights)
            adapted = peft.PeftModel(model, config)
            _load_strictly(adapted, folder, renamed)
            model = adapted.merge_and_unload() if _merges(model, config) else model
    except torch.OutOfMemoryError:
        raise
    except (KeyError, OSError, RuntimeError, SafetensorError, TypeError, ValueError) as error:
        # torch puts the tensors that differ on the lines after its first.
        detail = " ".join(str(error).split())[:300] or first_line(error)
        raise UserError(
            f"The adapter {name} does not fit {spec.source}: {detail}\nIt names {base or 'nothing'}"
            " as its base. Give its base in `path`, and check that the adapter's files are whole."
        ) from None
    if base and Path(base).name != Path(spec.source).name:
        log.warning("The adapter %s names %s as its base, and runs on %s.", name, base, spec.source)
    return model


def _is_for_text_part(model: Any, weights: dict[str, torch.Tensor]) -> bool:
    """Tell whether a vision-language model's adapter was trained on its text model alone."""
    has_part = _TEXT_PART in dict(model.named_modules())
    return has_part and any(key.startswith("base_model.model.model.layers.") for key in weights)


def _load_strictly(adapted: Any, folder: str, renamed: dict[str, str] | None) -> None:
    """Raise ValueError unless the weights and the adapter's layers match one to one."""
    report = adapted.load_adapter(
        folder, "default", torch_device="cpu", key_mapping=renamed, strict_adapter_check="ignore"
    )
    if report.missing_keys:
        raise ValueError(f"it has no weights for {min(report.missing_keys)}.")
    # After tokens were added, PEFT saves a trained embedding twice, and reads the other copy.
    if unused := [key for key in report.unexpected_keys if ".modules_to_save." not in key]:
        raise ValueError(f"the model has no place for {min(unused)}.")


def _grow_vocabulary(model: Any, weights: dict[str, torch.Tensor]) -> None:
    """Make room for the tokens that were added in training, whose embeddings the adapter holds."""
    embedding = model.get_input_embeddings()
    names = [name for name, module in model.named_modules() if module is embedding]
    endings = tuple(f".{name}{inner}.weight" for name in names for inner in ("", ".base_layer"))
    old = len(embedding.weight)
    new = next((len(weight) for key, weight in weights.items() if key.endswith(endings)), old)
    if new != old:
        model.resize_token_embeddings(new, mean_resizing=False)
        # Rows that the adapter leaves unfilled must fail the first pass, and not be random.
        for layer in (model.get_input_embeddings(), model.get_output_embeddings()):
            layer.weight.data[old:] = torch.nan


def _merges(model: Any, config: Any) -> bool:
    """Tell whether a merge keeps the outputs, up to float32's rounding.

    In 16 bits or fewer, much of a small update is rounded away. An update to the embedding would
    also reach an output layer that shares its weights, and the reverse.
    """
    if config.peft_type != "LORA" or config.lora_bias or config.trainable_token_indices:
        return False
    if model.dtype != torch.float32 or getattr(model, "is_quantized", False):
        return False
    ends = model.get_input_embeddings(), model.get_output_embeddings()
    return not any(isinstance(m, BaseTunerLayer) for end in ends for m in end.modules())
