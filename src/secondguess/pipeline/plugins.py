"""What a study's own code asks of planning: its files, the rows that it reads, its packages."""

import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from itertools import product
from pathlib import Path

import yaml

from secondguess.config import Study
from secondguess.detectors.catalog import find
from secondguess.detectors.inputs import STATES
from secondguess.detectors.plugins import OwnDetector
from secondguess.errors import UserError
from secondguess.labels.plugins import find_label
from secondguess.pipeline.work import WORK
from secondguess.plugins import loading
from secondguess.storage import store
from secondguess.storage.keys import key
from secondguess.storage.scripts import files_along, imported_late, imported_packages, local_modules

log = logging.getLogger(__name__)

# A cluster's launcher lacks these modules. The model's environment has the first, and all the rest.
_OF_MODELS = {
    *("torch", "transformers", "accelerate", "peft", "safetensors", "sentence_transformers"),
    *("compressed_tensors", "networkx", "rich"),
}
_OF_JOBS = _OF_MODELS | {"sklearn", "openai"}
_NAMED = re.compile(r"\s*([\w.-]+)\s*(?:[\[<>=!~@][^;]*)?")  # a requirement without a condition


def _paths(study: Study) -> list[str]:
    paths = [detector.path for detector in study.detectors] + [x.path for x in study.labels]
    return [*dict.fromkeys(filter(None, paths))]


def plugin_files(study: Study) -> dict[str, list[Path]]:
    """Return the modules that each plugin's file imports from its folder, by the study's path."""
    scripts = {path: Path(path).expanduser() for path in _paths(study)}
    return {path: [*local_modules(s).values()][1:] for path, s in scripts.items() if s.is_file()}


def own_detectors(study: Study) -> Iterator[OwnDetector]:
    """Yield those that can be found. The check of the detectors explains any other."""
    for detector in study.detectors:
        with suppress(UserError):
            plugin = detector.path and find(detector.kind, detector.path).method.plugin
            if isinstance(plugin, OwnDetector):
                yield plugin


def reads_rows(study: Study) -> bool:
    labels = (find_label(label.kind, label.path) for label in study.labels if label.path)
    return any(plugin.reads("row", "rows") for plugin in (*own_detectors(study), *labels))


def _check_late_imports(files: list[Path]) -> None:
    """A function runs after all files have loaded, and Python keeps one module for each name."""
    for file in files:
        others = sorted({other.parent for other in files} - {file.parent})
        for name, folder in product(sorted(imported_late(file)), others):
            if files_along(name, folder):
                raise UserError(
                    f"{file} imports its module `{name}` inside a function, where it could get "
                    f"the one in {folder}. Rename one of the two, or import it at the file's top."
                )


def check_imports(study: Study) -> None:
    """Refuse a file that imports a module which neither this environment nor a job's can have."""
    loaded = [*map(loading.load, _paths(study))]
    _check_late_imports([found.file for found in loaded if found.file])
    for found in loaded:
        if found.missing and found.missing not in _OF_JOBS and not study.packages:
            raise UserError(found.fault)
        if found.file and (names := loading.unwatched_modules(found.file)):
            log.warning(
                "%s imports %s from another folder, so an edit there runs nothing again, and old "
                "results stay. Put that code beside the file, or edit its functions too.",
                *(found.file.name, ", ".join(names)),
            )


def check_installed(study: Study) -> None:
    """Without conda, the jobs run in this environment, which must have all that they import."""
    for name in (found[1] for line in study.packages if (found := _NAMED.fullmatch(line))):
        try:
            metadata.version(name)
        except metadata.PackageNotFoundError:
            raise UserError(
                f"packages: {name} is not installed, and only a run with conda installs it. Run "
                f"`pip install {name}`, or add `--sdm conda`."
            ) from None
    for file in map(loading.load, _paths(study)):
        if file.fault:
            raise UserError(file.fault)


def environments(study: Study, core: str, model: str, has_models: bool) -> tuple[str, str]:
    """Return the conda environments of the jobs that run a model, and of those that run plugins.

    A plugin's file is imported by both kinds of job. So if it needs more than `core`, they share
    one environment, which has both files' packages and the study's.
    """
    own = [*own_detectors(study)]
    in_model = any(one.signals or STATES in one.inputs or one.estimator is not None for one in own)
    scripts = (Path(path).expanduser() for path in plugin_files(study))
    needs_torch = any(_OF_MODELS & imported_packages(script) for script in scripts)
    if not (study.packages or in_model or needs_torch):
        return model, core
    files = [core, model] if has_models or needs_torch else [core]
    joint, *others = (yaml.safe_load(Path(file).read_bytes()) for file in files)
    pins = {pin for one in (joint, *others) for pin in one["dependencies"][-1]["pip"]}
    joint["dependencies"][-1]["pip"] = [*sorted(pins), *study.packages]
    path = Path(WORK, "envs", f"{key('plugins', joint)}.yaml").resolve()
    if not path.exists():
        store.write_text(path, yaml.safe_dump(joint, sort_keys=False))
    return str(path), str(path)
