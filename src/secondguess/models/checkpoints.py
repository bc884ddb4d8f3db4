"""Tell from a checkpoint's files what it is, how large, and what it needs. No torch is imported."""

import json
import math
import re
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from secondguess.config.specs import AdapterSpec, ModelSpec
from secondguess.errors import UserError, first_line

Settings = Mapping[str, Any]

WEIGHTS = (".safetensors", ".bin")
CONFIG, ADAPTER_CONFIG = "config.json", "adapter_config.json"
_SMALL_FILES = (".json", ".txt", ".jinja", ".model", ".tiktoken", ".spm", ".codes", ".tokenizer")

# Each of these changes a layer alike for every token, so the sampler may share and pack tokens.
ADAPTER_TYPES = ("LORA", "ADALORA", "IA3", "LOHA", "LOKR", "OFT", "VERA", "LN_TUNING")
_LORA_VARIANTS = ("alora_invocation_tokens", "arrow_config", "layer_replication")

# transformers would fetch kernels for these formats from the Hub, which fails in an offline job.
DEQUANTISED = {"fp8", "mxfp4"}
_UNPACKED = {*DEQUANTISED, "compressed-tensors"}  # which unpacks itself in its first pass
_PACKAGES = {
    "bitsandbytes": ["bitsandbytes"],
    "compressed-tensors": ["compressed-tensors"],
    "awq": ["gptqmodel"],
    "gptq": ["gptqmodel", "optimum"],
}
_INTEGER_BITS = {"U8": 8, "I32": 32}
_SCALES = re.compile(r"scale|absmax|zero|quant_map|quant_state|g_idx|weight_shape|SCB")


@dataclass(frozen=True)
class Size:
    parameters: float = 0
    packed_bytes: int = 0  # of quantised weights that stay packed in memory
    missing_bytes: int = 0  # that the cache lacks


def needed_files(files: list[str], code: bool = False) -> list[str]:
    """List one copy of the weights, with the configs, the tokenizer and any processor.

    Folders count only if they are a sentence encoder's modules, such as `1_Pooling`. The others
    hold exports and original checkpoints.
    """
    near = [name for name in files if "/" not in name or name[0].isdigit()]

    def weights(stem: str, suffix: str) -> list[str]:
        return [n for n in near if Path(n).name.startswith(stem) and n.endswith(suffix)]

    safe = weights("model", ".safetensors")
    if "model.safetensors.index.json" in files:  # which may give its shards any names
        others = ("consolidated", "adapter_")
        safe = [name for name in weights("", ".safetensors") if not name.startswith(others)]
    small = [name for name in near if name.endswith(_SMALL_FILES + (".py",) * code)]
    return small + (safe or weights("pytorch_model", ".bin"))


def files_of(
    part: ModelSpec | AdapterSpec, listed: list[str], fetch: Callable[[str], Path]
) -> list[str]:
    """Choose among a folder's or a repository's files, or refuse it. `fetch` gets one of them."""
    files = needed_files(listed, isinstance(part, ModelSpec) and part.trust_remote_code)
    if isinstance(part, AdapterSpec):
        weights = [name for suffix in WEIGHTS if (name := f"adapter_model{suffix}") in listed]
        if ADAPTER_CONFIG not in files or not weights:
            raise UserError(
                f"The adapter {part.source} has no {ADAPTER_CONFIG} with weights beside it. Name "
                "what PEFT's `save_pretrained` wrote. A whole model goes in `path`."
            )
        return [*(name for name in files if not name.endswith(WEIGHTS)), weights[0]]
    if CONFIG in files and any(name.endswith(WEIGHTS) for name in files):
        return files
    if ADAPTER_CONFIG in files:
        base = read_settings(fetch(ADAPTER_CONFIG)).get("base_model_name_or_path") or "BASE MODEL"
        entry = {"name": Path(part.source).name, "path": base, "adapter": part.source}
        entry |= {"adapter_revision": part.revision} if part.revision else {}
        raise UserError(
            f"{part.source} is a PEFT adapter for {base}, and no whole model. In `models`, or for "
            f"`Checker`, write: {json.dumps(entry, ensure_ascii=False)}"
        )
    raise UserError(
        f"{part.source} has no config.json with weights beside it. Name a model in transformers' "
        "format, as `save_pretrained` writes it. A GGUF file needs a server."
    )


def files_in(part: ModelSpec | AdapterSpec, folder: Path) -> list[Path]:
    names = files_of(part, [file.name for file in folder.iterdir()], folder.joinpath)
    return [folder / name for name in names]


def read_settings(file: Path) -> Settings:
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise UserError(f"{file} is damaged: {first_line(error)}\nSave or fetch it anew.") from None


def quantisation_of(config: Settings) -> Settings:
    """Return a config's quantisation settings, if it has any, with their `quant_method`."""
    inner = config.get("text_config") or {}
    found: Settings = config.get("quantization_config") or inner.get("quantization_config") or {}
    if found.get("load_in_4bit") or found.get("load_in_8bit"):  # old ones name no method
        return {**found, "quant_method": "bitsandbytes"}
    return found and {"quant_method": None, **found}


def stays_packed(config: Settings) -> bool:
    settings = quantisation_of(config)
    return bool(settings) and settings["quant_method"] not in _UNPACKED


def _bits(settings: Settings) -> int:
    """Return the bits of one quantised weight."""
    if settings.get("load_in_4bit") or settings["quant_method"] == "mxfp4":
        return 4
    groups = (settings.get("config_groups") or {}).values()
    of_groups = ((group.get("weights") or {}).get("num_bits") for group in groups)
    return int(settings.get("bits") or next(of_groups, None) or 8)


def size_in(spec: ModelSpec, folder: Path) -> Size:
    """Count a model's parameters from its files' headers, and several in a packed integer."""
    files = [file for file in files_in(spec, folder) if file.name.endswith(WEIGHTS)]
    config = read_settings(folder / CONFIG)
    settings, count = quantisation_of(config), 0
    for file in files:
        with file.open("rb") as stream:
            if file.suffix == ".bin":  # its pickle comes first and names the dtype. It is not run.
                has_16_bits = re.search(b"(Half|BFloat16)Storage", stream.read(2**16))
                count += file.stat().st_size // (2 if has_16_bits else 4)
                continue
            header = json.loads(stream.read(struct.unpack("<Q", stream.read(8))[0]))
        for name, entry in header.items():
            if "dtype" not in entry or (settings and _SCALES.search(name)):
                continue
            values = math.prod(entry["shape"])
            if settings and entry["dtype"] in _INTEGER_BITS:
                values = values * _INTEGER_BITS[entry["dtype"]] // _bits(settings)
            count += values
    return Size(count, sum(file.stat().st_size for file in files) if stays_packed(config) else 0)


def check_runnable(part: ModelSpec | AdapterSpec, folder: Path) -> None:
    """Refuse what this environment cannot run, from its config alone."""
    if isinstance(part, AdapterSpec):
        _check_adapter(part.source, read_settings(folder / ADAPTER_CONFIG))
        _require(["peft"], f"{part.source} is a PEFT adapter")
    elif settings := quantisation_of(read_settings(folder / CONFIG)):
        method = settings["quant_method"]
        _require(_PACKAGES.get(method, []), f"{part.source} is quantised with {method}")


def _check_adapter(name: str, config: Settings) -> None:
    kind, task = config.get("peft_type"), config.get("task_type")
    if task not in {None, "CAUSAL_LM", "SEQ_2_SEQ_LM"}:
        raise UserError(f"The adapter {name} is for {task}. Name one that was trained to generate.")
    variant = next((f" with `{key}`" for key in _LORA_VARIANTS if config.get(key)), "")
    if variant or kind not in ADAPTER_TYPES:
        raise UserError(
            f"The adapter {name} is {kind}{variant}, which the sampler cannot run exactly. It runs "
            f"{', '.join(ADAPTER_TYPES)}. If PEFT's `merge_and_unload` can merge yours, save that "
            "model and name its folder. Otherwise, as for a learnt prompt or prefix, serve it and "
            "name its `endpoint`."
        )


def _require(packages: list[str], reason: str) -> None:
    if missing := [name for name in packages if not find_spec(name.replace("-", "_"))]:
        raise UserError(
            f"{reason}, and needs {' and '.join(missing)}. Run `pip install {' '.join(missing)}` "
            "where the model jobs run. With conda, list it in the study's `packages`."
        )
