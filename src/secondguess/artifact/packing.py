"""Copy what a study's tables are made from into another folder, with paths that hold there."""

import os
import shutil
from pathlib import Path
from typing import Any

import yaml

from secondguess.artifact.finished import FILE_KEYS, OUTSIDE, FinishedStudy
from secondguess.artifact.rebuilding import SOURCES
from secondguess.artifact.secrets import without_secrets
from secondguess.errors import UserError
from secondguess.pipeline.plugins import plugin_files
from secondguess.pipeline.studyfile import Keys, with_texts
from secondguess.storage import store

STUDY = Path("study.yaml")


class Packer:
    def __init__(self, finished: FinishedStudy, folder: Path) -> None:
        self._finished, self._folder = finished, folder
        self._outside: list[Path] = []  # the folders outside the working one that hold a file
        self.copied: list[Path] = []

    def _place(self, path: Path) -> Path:
        """Return a path from the working folder. Any other folder is known only by a number."""
        whole = Path(os.path.abspath(path.expanduser()))  # noqa: PTH100 (a link stays where it is)
        if whole.is_relative_to(Path.cwd()):
            return whole.relative_to(Path.cwd())
        self._outside = [*dict.fromkeys([*self._outside, whole.parent])]
        return Path(f"{OUTSIDE}{self._outside.index(whole.parent) + 1}", whole.name)

    def copy(self, source: Path, place: Path | None = None) -> None:
        """Copy a file, or a folder without its hidden and compiled files."""
        place, source = place or self._place(source), source.expanduser()
        if source.is_dir():
            for entry in sorted(source.iterdir()):
                if not entry.name.startswith(".") and entry.name != "__pycache__":
                    self.copy(entry, place / entry.name)
            return
        if not source.is_file():
            raise UserError(
                f"There is no file {source} to export. Put it back, or correct the path."
            )
        (self._folder / place).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, self._folder / place)
        self.copied.append(place)

    def _moved(self, keys: Keys, text: str) -> str:
        """The results are keyed by the entries' names, so those stay."""
        is_name = len(keys) == 2 and keys[1] == "name"
        is_helper = keys[0] in {"helpers", "claims"} or keys == ("labels", "model")
        is_path = text.startswith(("/", "~", "../")) and (is_helper or keys[-1] in FILE_KEYS)
        return str(self._place(Path(text))) if is_path and not is_name else text

    def _copy_inputs(self) -> None:
        study = self._finished.study
        for path, modules in plugin_files(study).items():
            self.copy(plugin := Path(path).expanduser())
            for module in modules:
                beside = os.path.relpath(module, plugin.resolve().parent)
                self.copy(module, self._place(plugin).parent / beside)
        detectors = [*study.detectors, *study.claim_settings.detectors]
        weights = [d.options.get("weights") for d in detectors if not d.path]
        for file in filter(None, [*weights, *(dataset.ids for dataset in study.datasets)]):
            self.copy(Path(file))

    def pack(self, *, with_secrets: bool) -> None:
        """The study is written anew, without its comments."""
        finished = self._finished
        self._copy_inputs()
        for file in (finished.results / name for name in SOURCES):
            if file.exists():
                self.copy(file)
        config: dict[str, Any] = with_texts(finished.config, self._moved)
        config.pop("data_dir", None)  # Built-in datasets then come from their own source.
        provenance = finished.provenance
        if not with_secrets:
            config, provenance = without_secrets(config), without_secrets(provenance)
        text = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
        store.write_text(self._folder / STUDY, text)
        store.write_json(self._folder / finished.results / "provenance.json", provenance)
