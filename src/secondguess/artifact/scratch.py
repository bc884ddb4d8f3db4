"""Run a study's jobs in a temporary folder, so that its own results stay as they are."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from secondguess.pipeline.studyfile import Keys, with_texts


def _reaching_out(keys: Keys, text: str) -> str:
    """Links stand in for the working folder's files, but nothing does for those above it."""
    leaves = text.startswith("../") and Path(text).exists() and keys != ("models", "name")
    return f"{Path.cwd()}/{text}" if leaves else text


@contextmanager
def scratch_folder(config: dict[str, Any]) -> Iterator[tuple[Path, Path]]:
    """Yield a working folder with this one's inputs and none of its results, and a study's file."""
    with tempfile.TemporaryDirectory() as temporary:
        folder, file = Path(temporary, "folder"), Path(temporary, "study.json")
        folder.mkdir()
        for entry in [*Path().iterdir(), *Path().glob("results/*/detectors")]:
            if entry.name not in {"results", "paper_figures", ".snakemake"}:
                (folder / entry).parent.mkdir(parents=True, exist_ok=True)
                (folder / entry).symlink_to(entry.resolve())
        file.write_text(json.dumps(with_texts(config, _reaching_out), default=str), "utf-8")
        yield folder, file
