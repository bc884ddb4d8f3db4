"""Download a model once and record its revision, so that every later job runs offline."""

import json
import math
import struct
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import (
    GatedRepoError,
    HfHubHTTPError,
    RevisionNotFoundError,
)

from secondguess.errors import UserError, first_line
from secondguess.jobspec import ModelSpec

_SMALL_FILES = (".json", ".txt", ".model", ".jinja", ".tiktoken")


def needed_files(files: list[str], code: bool = False) -> list[str]:
    """One copy of the weights, with the configs and the tokenizer.

    Folders count only if they are a sentence encoder's modules, such as `1_Pooling`. The others
    hold exports and original checkpoints.
    """
    near = [name for name in files if "/" not in name or name[0].isdigit()]

    def weights(stem: str, suffix: str) -> list[str]:
        return [n for n in near if Path(n).name.startswith(stem) and n.endswith(suffix)]

    small = [name for name in near if name.endswith(_SMALL_FILES + (".py",) * code)]
    return small + (weights("model", ".safetensors") or weights("pytorch_model", ".bin"))


def download(spec: ModelSpec) -> dict[str, Any]:
    """The record that later jobs find the model by."""
    if spec.kind != "local":
        return {"revision": spec.revision or "", "parameters": 0}
    if spec.fingerprint:
        folder, revision = Path(spec.source), spec.fingerprint
    else:
        folder = _fetch(spec)
        revision = folder.name
    return {"revision": revision, "parameters": _count_parameters(folder, spec.source)}


def _fetch(spec: ModelSpec) -> Path:
    name = spec.source
    try:
        info = HfApi().model_info(name, revision=spec.revision)
        files = needed_files(
            [file.rfilename for file in info.siblings or []], spec.trust_remote_code
        )
        return Path(snapshot_download(name, revision=spec.revision, allow_patterns=files))
    except GatedRepoError:
        raise UserError(
            f"The model {name} is gated. Accept its terms at https://huggingface.co/{name}, then "
            "run `hf auth login` or set HF_TOKEN, and run the same command again."
        ) from None
    except RevisionNotFoundError:
        raise UserError(
            f"The model {name} has no revision '{spec.revision}'. Correct or remove `revision`."
        ) from None
    except Exception as error:  # the HTTP client's errors share no base class with the Hub's
        if isinstance(error, HfHubHTTPError) and error.response.status_code in {401, 403, 404}:
            raise UserError(
                f"'{name}' is neither a folder nor a model that you can read on the Hugging Face "
                "Hub. Check the spelling. If it is private or gated, get access at "
                f"https://huggingface.co/{name} and run `hf auth login` or set HF_TOKEN."
            ) from None
        if folder := _cached(name, spec.revision):
            return folder
        raise UserError(
            f"Could not download {name}: {first_line(error)}\nRun the same command on a "
            "machine with network access and free disk space, or name a local folder."
        ) from None


def _cached(name: str, revision: str | None) -> Path | None:
    """The cache's snapshot, even if it holds only `needed_files`."""
    config = try_to_load_from_cache(name, "config.json", revision=revision)
    return Path(config).parent if isinstance(config, str) else None


def cached_revision(name: str) -> str:
    """The commit that the cache holds as a Hub model's latest, if any."""
    folder = _cached(name, None)
    return folder.name if folder else ""


def locate(spec: ModelSpec, revision: str) -> str:
    """The folder of a downloaded model, without touching the network."""
    folder = spec.source if spec.fingerprint else _cached(spec.source, revision)
    if folder is None:
        raise UserError(
            f"{spec.source} is not in this machine's Hugging Face cache. Point HF_HOME at the "
            "cache that the download used, on a disk that all nodes see. If that cache is gone, "
            "run again with `--forcerun download_model`; finished answers are kept."
        )
    return str(folder)


def _count_parameters(folder: Path, name: str) -> int:
    files = needed_files([file.name for file in folder.iterdir()])
    count = 0
    for file in (folder / name for name in files):
        if file.suffix == ".safetensors":
            with file.open("rb") as stream:
                header = json.loads(stream.read(struct.unpack("<Q", stream.read(8))[0]))
            count += sum(math.prod(entry["shape"]) for entry in header.values() if "dtype" in entry)
        elif file.suffix == ".bin":
            count += file.stat().st_size // 2  # at most; it only sizes the jobs
    if not count or "config.json" not in files:
        raise UserError(
            f"{name} has no config.json with weights beside it. Name a model in transformers' "
            "format, as `save_pretrained` writes it. Merge an adapter first; GGUF is not read."
        )
    return count
