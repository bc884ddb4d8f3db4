"""Digest files by their content, so that an edit reruns a stage and a reinstall does not."""

import ast
import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from secondguess.storage.keys import digest

_PACKAGE = Path(__file__).parents[1]
_WHOLE_BELOW = 2**25
_BLOCKS, _BLOCK = 512, 4096


def folder_fingerprint(folder: Path) -> str:
    """Digest a model's files. Weights are read at only 512 places, to keep planning quick."""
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


def files_fingerprint(files: Iterable[Path]) -> str:
    return digest([hashlib.sha256(file.read_bytes()).hexdigest() for file in sorted(files)])


def module_file(name: str) -> Path | None:
    """Return the source of one of the library's modules or packages."""
    path = _PACKAGE.parent.joinpath(*name.split("."))
    files = (path.with_name(f"{path.name}.py"), path / "__init__.py")
    return next((file for file in files if name.startswith(_PACKAGE.name) and file.is_file()), None)


@cache
def _imports(file: Path) -> set[Path]:
    """Return the library's files that a file imports, inside its functions too."""
    names: set[str] = set()
    statements: list[ast.AST] = [ast.parse(file.read_bytes())]
    for node in statements:
        if isinstance(node, ast.ImportFrom):
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif not isinstance(node, ast.If) or ast.unparse(node.test) != "TYPE_CHECKING":
            statements += (n for n in ast.iter_child_nodes(node) if not isinstance(n, ast.expr))
    parents = {name.rsplit(".", up)[0] for name in names for up in range(name.count(".") + 1)}
    return {*filter(None, map(module_file, parents))}


@cache
def code_fingerprint(*roots: Path) -> str:
    """Digest some Python files, all of the library that they import, and its templates."""
    files = [*roots]
    for file in files:
        files += _imports(file).difference(files)
    folders = {file.parent for file in files}
    return files_fingerprint({*files, *(t for f in folders for t in f.glob("templates/*.jinja"))})
