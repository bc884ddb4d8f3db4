"""Download a model once and record its revision, so that every later job runs offline."""

import json
import math
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import (
    HfApi,
    get_hf_file_metadata,
    get_token,
    hf_hub_url,
    snapshot_download,
    try_to_load_from_cache,
)
from huggingface_hub.errors import (
    GatedRepoError,
    HfHubHTTPError,
    RevisionNotFoundError,
)

from secondguess.config.specs import ModelSpec
from secondguess.errors import UserError, first_line
from secondguess.runtime.progress import DownloadBar

_WEIGHTS = (".safetensors", ".bin")
_SMALL_FILES = (".json", ".txt", ".model", ".jinja", ".tiktoken")


def needed_files(files: list[str], code: bool = False) -> list[str]:
    """List one copy of the weights, with the configs and the tokenizer.

    Folders count only if they are a sentence encoder's modules, such as `1_Pooling`. The others
    hold exports and original checkpoints.
    """
    near = [name for name in files if "/" not in name or name[0].isdigit()]

    def weights(stem: str, suffix: str) -> list[str]:
        return [n for n in near if Path(n).name.startswith(stem) and n.endswith(suffix)]

    small = [name for name in near if name.endswith(_SMALL_FILES + (".py",) * code)]
    return small + (weights("model", ".safetensors") or weights("pytorch_model", ".bin"))


def download(spec: ModelSpec) -> dict[str, Any]:
    """Download a model, and return the record that later jobs find it by."""
    if not spec.is_local:
        return {"revision": spec.revision or "", "parameters": 0}
    folder = Path(spec.source) if spec.fingerprint else _fetch(spec)
    parameters = _count_parameters(folder, spec.source)
    return {"revision": spec.fingerprint or folder.name, "parameters": parameters}


def fetch_config(spec: ModelSpec) -> str:
    """Download all of a model but its weights, and return the revision."""
    if spec.fingerprint:
        _count_parameters(Path(spec.source), spec.source)  # it refuses a folder without a model
    return spec.fingerprint or _fetch(spec, with_weights=False).name


@dataclass(frozen=True)
class Size:
    parameters: int = 0
    missing_bytes: int = 0  # that the cache lacks


def size_of(spec: ModelSpec) -> Size:
    """Check that a model may be read, and return its size. Nothing is downloaded."""
    name = spec.source
    if spec.fingerprint:
        return Size(_count_parameters(Path(name), name))
    try:
        info = HfApi().model_info(name, revision=spec.revision, files_metadata=True, timeout=20)
        sizes = {file.rfilename: file.size or 0 for file in info.siblings or []}
        files = _with_weights(name, needed_files([*sizes], spec.trust_remote_code))
        missing = [f for f in files if not try_to_load_from_cache(name, f, revision=info.sha)]
        if missing:  # anyone may list a gated model's files
            get_hf_file_metadata(hf_hub_url(name, missing[-1], revision=spec.revision), timeout=20)
    except Exception as error:
        return Size(_count_parameters(_cached_or_refusal(spec, error), name))
    weights = sum(sizes[file] for file in files if file.endswith(_WEIGHTS))
    # Without safetensors the Hub gives no count, and such old checkpoints are mostly in float32.
    parameters = info.safetensors.total if info.safetensors else weights // 4
    return Size(max(parameters, 1), sum(sizes[file] for file in missing))


def _fetch(spec: ModelSpec, with_weights: bool = True) -> Path:
    name = spec.source
    try:
        listed = HfApi().model_info(name, revision=spec.revision).siblings or []
        files = needed_files([file.rfilename for file in listed], spec.trust_remote_code)
        wanted = [f for f in _with_weights(name, files) if with_weights or not f.endswith(_WEIGHTS)]
        options: dict[str, Any] = {"allow_patterns": wanted, "tqdm_class": DownloadBar}
        return Path(snapshot_download(name, revision=spec.revision, **options))
    except Exception as error:  # the HTTP client's errors share no base class with the Hub's
        return _cached_or_refusal(spec, error)


def _cached_or_refusal(spec: ModelSpec, error: Exception) -> Path:
    """Return the cache's copy if the Hub is out of reach. Otherwise say what the Hub refused."""
    name = spec.source
    if isinstance(error, UserError):
        raise error
    if isinstance(error, GatedRepoError):
        state = "your token has no access yet" if get_token() else "no token is set"
        raise UserError(
            f"The model {name} is gated. Accept its terms at https://huggingface.co/{name} and "
            f"wait for the licence, then run `hf auth login` or set HF_TOKEN: {state}."
        ) from None
    if isinstance(error, RevisionNotFoundError):
        raise UserError(
            f"The model {name} has no revision '{spec.revision}'. Correct or remove `revision`."
        ) from None
    if isinstance(error, HfHubHTTPError) and error.response.status_code in {401, 403, 404}:
        raise UserError(
            f"'{name}' is neither a folder nor a model that you can read on the Hugging Face "
            "Hub. Check the spelling. If it is private or gated, get access at "
            f"https://huggingface.co/{name} and run `hf auth login` or set HF_TOKEN."
        ) from None
    folder = _cached(name, spec.revision)
    if folder and any(file.name.endswith(_WEIGHTS) for file in folder.iterdir()):
        return folder
    raise UserError(
        f"Could not download {name}: {first_line(error)}\nRun the same command on a "
        "machine with network access and free disk space, or name a local folder."
    ) from None


def _cached(name: str, revision: str | None) -> Path | None:
    """Return the cache's snapshot, even if it holds only `needed_files`."""
    config = try_to_load_from_cache(name, "config.json", revision=revision)
    return Path(config).parent if isinstance(config, str) else None


def cached_revision(name: str) -> str:
    """Return the commit that the cache holds as a Hub model's latest, if any."""
    folder = _cached(name, None)
    return folder.name if folder else ""


def locate(spec: ModelSpec, revision: str) -> str:
    """Return the folder of a downloaded model, without touching the network."""
    folder = spec.source if spec.fingerprint else _cached(spec.source, revision)
    if folder is None:
        raise UserError(
            f"{spec.source} is not in this machine's Hugging Face cache. Point HF_HOME at the "
            "cache that the download used, on a disk that all nodes see. If that cache is gone, "
            "run again with `--forcerun download_model`; finished answers are kept."
        )
    return str(folder)


def _with_weights(name: str, files: list[str]) -> list[str]:
    if "config.json" not in files or not any(file.endswith(_WEIGHTS) for file in files):
        raise UserError(
            f"{name} has no config.json with weights beside it. Name a model in transformers' "
            "format, as `save_pretrained` writes it. Merge an adapter first; GGUF is not read."
        )
    return files


def _count_parameters(folder: Path, name: str) -> int:
    files = _with_weights(name, needed_files([file.name for file in folder.iterdir()]))
    count = 0
    for file in (folder / file for file in files if file.endswith(_WEIGHTS)):
        with file.open("rb") as stream:
            if file.suffix == ".bin":  # its pickle comes first and names the dtype. It is not run.
                has_16_bits = re.search(b"(Half|BFloat16)Storage", stream.read(2**16))
                count += file.stat().st_size // (2 if has_16_bits else 4)
                continue
            header = json.loads(stream.read(struct.unpack("<Q", stream.read(8))[0]))
        count += sum(math.prod(entry["shape"]) for entry in header.values() if "dtype" in entry)
    return count
