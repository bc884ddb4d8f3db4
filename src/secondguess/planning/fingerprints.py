"""Digests of content, so that an edit reruns a stage and a `touch` or a reinstall does not."""

import contextlib
import hashlib
from functools import cache
from modulefinder import ModuleFinder
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_WHOLE_BELOW = 2**25
_BLOCKS, _BLOCK = 512, 4096


def folder_fingerprint(folder: Path) -> str:
    """Of a model's files. Weights are read at 512 evenly spaced places: planning must be quick."""
    hashed = hashlib.sha256()
    for file in sorted([*folder.glob("*"), *folder.glob("[0-9]*/*")]):
        if file.suffix not in {".json", ".txt", ".model", ".jinja", ".safetensors", ".bin"}:
            continue
        size = file.stat().st_size
        hashed.update(f"{file.relative_to(folder).as_posix()}:{size}".encode())
        with file.open("rb") as stream:
            if size < _WHOLE_BELOW:
                hashed.update(stream.read())
                continue
            for block in range(_BLOCKS):
                stream.seek(block * (size - _BLOCK) // (_BLOCKS - 1))
                hashed.update(stream.read(_BLOCK))
    return hashed.hexdigest()[:16]


def fingerprint_if_folder(source: str) -> str | None:
    folder = Path(source).expanduser()
    return folder_fingerprint(folder) if folder.is_dir() else None


def script_fingerprint(file: Path) -> str:
    """Of a user's Python file, and of the modules beside it that it imports."""
    hashed = hashlib.sha256()
    if file.is_file():  # and not a function of the running program
        finder = ModuleFinder([str(file.resolve().parent)])
        # It trips over a folder that is named like an import and is no package.
        with contextlib.suppress(AttributeError, SyntaxError):
            finder.run_script(str(file))
        for _, module in sorted(finder.modules.items()):
            if source := getattr(module, "__file__", None):
                hashed.update(Path(source).read_bytes())
    return hashed.hexdigest()[:16]


@cache
def code_of(*parts: str) -> str:
    """Of the library's files and folders that a cheap rule depends on. It goes in `params`."""
    hashed = hashlib.sha256()
    for part in parts:
        root = _PACKAGE / part
        for file in sorted(root.rglob("*")) if root.is_dir() else [root]:
            if file.suffix in {".py", ".jinja", ".csv"}:
                hashed.update(file.read_bytes())
    return hashed.hexdigest()[:16]
