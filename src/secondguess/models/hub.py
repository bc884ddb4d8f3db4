"""Download a model once and record its revision, so that every later job runs offline."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from huggingface_hub import (
    HfApi,
    ModelInfo,
    get_hf_file_metadata,
    get_token,
    hf_hub_download,
    hf_hub_url,
    snapshot_download,
    try_to_load_from_cache,
)
from huggingface_hub.errors import (
    GatedRepoError,
    HfHubHTTPError,
    RevisionNotFoundError,
)

from secondguess.config.specs import AdapterSpec, ModelSpec
from secondguess.errors import UserError, first_line
from secondguess.models import checkpoints
from secondguess.models.checkpoints import ADAPTER_CONFIG, CONFIG, WEIGHTS, Size
from secondguess.runtime.progress import DownloadBar

Part = ModelSpec | AdapterSpec

# The revision of a model with an adapter is both of theirs, with this between. So whatever notes or
# compares a revision tells the two apart.
_JOINT = "+"


def download(spec: ModelSpec) -> dict[str, Any]:
    """Download a model, and return the record that later jobs find it by."""
    if not spec.is_local:
        return {"revision": spec.revision or "", "parameters": 0}
    fetch_config(spec)
    folders = [_fetch(part, with_weights=True) for part in spec.parts]
    size = checkpoints.size_in(spec, folders[0])
    record = {"revision": _revision(spec, folders), "parameters": size.parameters}
    return record | ({"packed_bytes": size.packed_bytes} if size.packed_bytes else {})


def fetch_config(spec: ModelSpec) -> str:
    """Download all but a model's weights, check for its packages, and return the revision."""
    folders = [_fetch(part, with_weights=False) for part in spec.parts]
    for part, folder in zip(spec.parts, folders, strict=True):
        checkpoints.check_runnable(part, folder)
    return _revision(spec, folders)


def _revision(spec: ModelSpec, folders: list[Path]) -> str:
    pairs = zip(spec.parts, folders, strict=True)
    return _JOINT.join(part.fingerprint or folder.name for part, folder in pairs)


def at_revision(spec: ModelSpec, revision: str) -> ModelSpec:
    """Return a spec that downloads the revision of an earlier record. Folders are as they are."""
    own, _, of_adapter = revision.partition(_JOINT)
    adapter = spec.adapter and spec.adapter.model_copy(update={"revision": of_adapter})
    return spec.model_copy(update={"revision": own, "adapter": adapter})


def size_of(spec: ModelSpec) -> Size:
    """Check that a model may be read, and return its size. No weights are downloaded."""
    sizes = [*map(_size_of, spec.parts)]
    return replace(sizes[0], missing_bytes=sum(size.missing_bytes for size in sizes))


def _size_of(part: Part) -> Size:
    def on_disk(folder: Path) -> Size:
        return checkpoints.size_in(part, folder) if isinstance(part, ModelSpec) else Size()

    if part.fingerprint:
        return on_disk(_fetch(part, with_weights=False))
    name = part.source
    try:
        info = HfApi().model_info(name, revision=part.revision, files_metadata=True, timeout=20)
        sizes = {file.rfilename: file.size or 0 for file in info.siblings or []}
        files = _files_of(part, info)
        missing = [f for f in files if not try_to_load_from_cache(name, f, revision=info.sha)]
        if missing:  # anyone may list a gated model's files
            get_hf_file_metadata(hf_hub_url(name, missing[-1], revision=part.revision), timeout=20)
    except Exception as error:
        return on_disk(_cached_or_refusal(part, error))
    weights = sum(sizes[file] for file in files if file.endswith(WEIGHTS))
    # Without safetensors the Hub gives no count, and such old checkpoints are mostly in float32.
    parameters = info.safetensors.total if info.safetensors else weights // 4
    packed = weights if checkpoints.stays_packed(info.config or {}) else 0
    return Size(max(parameters, 1), packed, sum(sizes[file] for file in missing))


def _files_of(part: Part, info: ModelInfo) -> list[str]:
    def fetch(file: str) -> Path:
        return Path(hf_hub_download(part.source, file, revision=part.revision))

    return checkpoints.files_of(part, [file.rfilename for file in info.siblings or []], fetch)


def _fetch(part: Part, with_weights: bool) -> Path:
    """Return the folder of a model or an adapter, and refuse one that holds neither."""
    name = part.source
    if part.fingerprint:
        checkpoints.files_in(part, Path(name))
        return Path(name)
    try:
        files = _files_of(part, HfApi().model_info(name, revision=part.revision))
        wanted = [file for file in files if with_weights or not file.endswith(WEIGHTS)]
        options: dict[str, Any] = {"allow_patterns": wanted, "tqdm_class": DownloadBar}
        return Path(snapshot_download(name, revision=part.revision, **options))
    except Exception as error:  # the HTTP client's errors share no base class with the Hub's
        return _cached_or_refusal(part, error)


def _cached_or_refusal(part: Part, error: Exception) -> Path:
    """Return the cache's copy if the Hub is out of reach. Otherwise say what the Hub refused."""
    name, is_adapter = part.source, isinstance(part, AdapterSpec)
    kind, key = ("adapter", "adapter_revision") if is_adapter else ("model", "revision")
    if isinstance(error, UserError):
        raise error
    if isinstance(error, GatedRepoError):
        state = "your token has no access yet" if get_token() else "no token is set"
        raise UserError(
            f"The {kind} {name} is gated. Accept its terms at https://huggingface.co/{name} and "
            f"wait for the licence, then run `hf auth login` or set HF_TOKEN: {state}."
        ) from None
    if isinstance(error, RevisionNotFoundError):
        raise UserError(
            f"The {kind} {name} has no revision '{part.revision}'. Correct or remove `{key}`."
        ) from None
    if isinstance(error, HfHubHTTPError) and error.response.status_code in {401, 403, 404}:
        raise UserError(
            f"'{name}' is neither a folder nor a model that you can read on the Hugging Face "
            "Hub. Check the spelling. If it is private or gated, get access at "
            f"https://huggingface.co/{name} and run `hf auth login` or set HF_TOKEN."
        ) from None
    folder = _cached(part, part.revision)
    if folder and any(file.name.endswith(WEIGHTS) for file in folder.iterdir()):
        return folder
    raise UserError(
        f"Could not download {name}: {first_line(error)}\nRun the same command on a "
        "machine with network access and free disk space, or name a local folder."
    ) from None


def _cached(part: Part, revision: str | None) -> Path | None:
    """Return the cache's snapshot, even if it holds only the needed files."""
    file = ADAPTER_CONFIG if isinstance(part, AdapterSpec) else CONFIG
    config = try_to_load_from_cache(part.source, file, revision=revision)
    return Path(config).parent if isinstance(config, str) else None


def cached_revision(name: str) -> str:
    """Return the commit that the cache holds as a Hub model's latest, if any."""
    folder = _cached(ModelSpec(source=name), None)
    return folder.name if folder else ""


def locate(spec: ModelSpec, revision: str) -> str:
    """Return the folder of a downloaded model, without touching the network."""
    return _locate(spec, revision.partition(_JOINT)[0])


def locate_adapter(spec: ModelSpec, revision: str) -> str | None:
    return _locate(spec.adapter, revision.partition(_JOINT)[2]) if spec.adapter else None


def _locate(part: Part, revision: str) -> str:
    folder = part.source if part.fingerprint else _cached(part, revision)
    if folder is None:
        raise UserError(
            f"{part.source} is not in this machine's Hugging Face cache. Point HF_HOME at the "
            "cache that the download used, on a disk that all nodes see. If that cache is gone, "
            "run again with `--forcerun download_model`; finished answers are kept."
        )
    return str(folder)
