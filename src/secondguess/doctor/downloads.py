"""Check that a study's models and datasets can be fetched, and that the disks have room."""

import os
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from huggingface_hub import constants

from secondguess.config.specs import ModelSpec, SelectionSpec
from secondguess.data.hub import check_reachable
from secondguess.doctor.findings import Finding, finding_of
from secondguess.errors import UserError
from secondguess.models import hub
from secondguess.models.checkpoints import Size
from secondguess.pipeline.estimate import estimate
from secondguess.pipeline.plan import Plan
from secondguess.pipeline.work import download_of, record_of


def _check_model(model: ModelSpec) -> tuple[Finding, Size]:
    if server := model.endpoint:
        if server.key_env and not os.environ.get(server.key_env):
            fault = f"The variable {server.key_env} is not set. Export the key there."
            return Finding(model.source, fault, "problem"), Size()
        return Finding(model.source, "no request is sent to a server", "unchecked"), Size()
    try:
        size = hub.size_of(model)
    except UserError as error:
        return Finding(model.title, str(error), "problem"), Size()
    state = f"{size.missing_bytes / 1e9:.1f} GB to download" if size.missing_bytes else "on disk"
    return Finding(model.title, f"readable, {state}"), size


def _check_dataset(spec: SelectionSpec) -> str:
    check_reachable(spec)
    return "on the Hub"


def _check_disks(needs: dict[Path, float]) -> Iterator[Finding]:
    """`needs` are the bytes that go into each folder. Folders on one disk add up."""
    by_disk: dict[int, list[tuple[Path, Path]]] = {}
    for folder in needs:
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        by_disk.setdefault(existing.stat().st_dev, []).append((folder, existing))
    for own in by_disk.values():
        needed, free = sum(needs[folder] for folder, _ in own), shutil.disk_usage(own[0][1]).free
        folders = " and ".join(str(folder) for folder, _ in own)
        text = f"{needed / 1e9:.1f} GB will go to {folders}, where {free / 1e9:.1f} GB are free"
        if needed > free:
            remedy = "Free some space, or point HF_HOME or the working folder at a larger disk."
            yield Finding("Disk space", f"{text}. {remedy}", "fatal")
        else:
            yield Finding("Disk space", text)


def check_downloads(
    plan: Plan, is_due: Callable[[str], bool]
) -> tuple[list[Finding], dict[str, Size]]:
    """Check what is due. Also return the sizes that this found, by each model's record."""
    models = [
        m
        for record, (m, _) in plan.downloads.items()
        if (m.is_local or m.endpoint) and is_due(record)
    ]
    datasets = {
        dataset: partial(_check_dataset, own.selection)
        for (_, dataset), own in plan.study.slices.items()
        if not own.selection.path and is_due(download_of(own.selection))
    }
    with ThreadPoolExecutor(8) as pool:
        of_datasets = pool.map(finding_of, datasets, datasets.values())
        of_models = [*pool.map(_check_model, models)]
    needs = {
        Path(constants.HF_HUB_CACHE): float(sum(size.missing_bytes for _, size in of_models)),
        Path("results").resolve(): estimate(plan, is_due, has_gpu=False).bytes,
    }
    findings = [*(finding for finding, _ in of_models), *of_datasets, *_check_disks(needs)]
    sizes = (size for _, size in of_models)
    return findings, dict(zip(map(record_of, models), sizes, strict=True))
