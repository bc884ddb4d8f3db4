"""Find and digest the modules that a user's Python file imports from its own folder."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

Import = ast.Import | ast.ImportFrom


def files_along(name: str, folder: Path) -> list[Path]:
    """Return the files in a folder that importing a dotted name runs, the outermost first."""
    files = []
    for part in filter(None, name.split(".")):
        module, folder = folder / f"{part}.py", folder / part
        if (package := folder / "__init__.py").is_file():
            files.append(package)
        elif module.is_file():
            return [*files, module]
    return files


def source_files(node: ast.ImportFrom, file: Path, folder: Path, name: str = "") -> list[Path]:
    """Return the files along the module of a `from` import in `file`, and on to `name` in it."""
    if not node.level:
        return files_along(f"{node.module}.{name}", folder)
    package = file.parents[min(node.level, len(file.parents)) - 1]
    own = [package / "__init__.py"] if (package / "__init__.py").is_file() else []
    return own + files_along(f"{node.module or ''}.{name}", package)


def imported_files(node: Import, file: Path, folder: Path) -> Iterator[Path]:
    for alias in node.names:
        if isinstance(node, ast.Import):
            yield from files_along(alias.name, folder)
        else:
            yield from source_files(node, file, folder, alias.name)


@cache
def imports_in(source: bytes, *, only_in_functions: bool = False) -> list[Import]:
    """Return all imports, inside functions too. A syntax error is reported when the file runs."""
    try:
        scopes: list[ast.AST] = [ast.parse(source)]
    except (SyntaxError, ValueError):
        return []
    if only_in_functions:
        scopes = [node for node in ast.walk(scopes[0]) if isinstance(node, ast.FunctionDef)]
    return [node for scope in scopes for node in ast.walk(scope) if isinstance(node, Import)]


def imported_packages(script: Path) -> set[str]:
    """Return the top-level names that a script and its modules import from elsewhere."""
    files, names = local_modules(script).values(), set()
    for node in (node for file in files for node in imports_in(file.read_bytes())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif not node.level:
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
    folder = script.resolve().parent
    return {name.partition(".")[0] for name in names if not files_along(name, folder)}


def imported_late(script: Path) -> set[str]:
    """Return the top-level names of the modules beside a script that its functions import."""
    folder = script.resolve().parent
    files: set[Path] = set()
    for file in local_modules(script).values():
        for node in imports_in(file.read_bytes(), only_in_functions=True):
            files |= {*imported_files(node, file, folder)}
    return {module_name(file, folder).partition(".")[0] for file in files}


def module_name(file: Path, folder: Path) -> str:
    inside = file.relative_to(folder) if file.is_relative_to(folder) else Path(file.name)
    return ".".join(inside.with_suffix("").parts).removesuffix(".__init__")


def local_modules(script: Path) -> dict[str, Path]:
    """Return a script, as `__main__`, and all that it imports from its folder, by module name."""
    files = [script.resolve()]
    folder = files[0].parent
    for file in files:
        for node in imports_in(file.read_bytes()):
            files += [
                *dict.fromkeys(f for f in imported_files(node, file, folder) if f not in files)
            ]
    return {"__main__": files[0]} | {module_name(file, folder): file for file in files[1:]}


def script_fingerprint(file: Path) -> str:
    """Digest a user's Python file, and the modules beside it that it imports."""
    hashed = hashlib.sha256()
    if file.is_file():  # A function that the running program defines has no file.
        for _, module in sorted(local_modules(file).items()):
            hashed.update(module.read_bytes())
    return hashed.hexdigest()[:16]
