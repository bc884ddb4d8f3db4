"""Digest one function of a user's file with all that could change its results, and no more.

That is the function, whatever it names in its file and the modules beside it, and every top-level
statement that may have an effect. Comments, layout and docstrings do not count. The digest comes
from the source alone, so it is the same in every environment and on every version of Python.
"""

import ast
import copy
import symtable
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType
from typing import Any

from secondguess.storage.keys import digest
from secondguess.storage.scripts import (
    Import,
    files_along,
    imported_files,
    local_modules,
    module_name,
    source_files,
)

_ALL = "*"
_OURS = {"detector", "signal", "label"}
# Calling one of these changes nothing else, so a statement that does counts only if it is used.
_HARMLESS = {
    *("cache", "lru_cache", "cached_property", "dataclass", "field", "property", "staticmethod"),
    *("classmethod", "no_grad", "inference_mode", "compile", "Path", "getLogger", "split"),
    *("dict", "set", "frozenset", "list", "tuple", "range", "float", "int", "str", "len"),
    *("array", "asarray", "arange", "linspace", "zeros", "ones", "log", "exp", "sqrt"),
}
_LOOKING_UP = {"globals", "eval", "exec"}
_IMPORTING = {"__import__", "import_module", "spec_from_file_location", "run_path", "run_module"}
_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
_DEFINITIONS = _FUNCTIONS | ast.ClassDef


def _callee(node: ast.expr) -> list[str]:
    """Return the parts of the dotted name that a call or a decorator has."""
    return ast.unparse(node.func if isinstance(node, ast.Call) else node).split(".")


def _parses(file: Path) -> bool:
    try:
        ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):
        return False
    return True


def _statements(source: bytes) -> Iterator[ast.stmt]:
    """Yield the top-level statements without what cannot matter, and one for each imported name."""
    tree = ast.parse(source)
    reads_docstrings = b"__doc__" in source or b"getdoc" in source
    for node in ast.walk(tree):
        is_documented = isinstance(node, _DEFINITIONS | ast.Module) and ast.get_docstring(node)
        if is_documented and not reads_docstrings:
            node.body = node.body[1:] or [ast.Pass()]  # type: ignore[attr-defined]
    for node in tree.body:
        if isinstance(node, Import):
            for alias in node.names:
                single = copy.copy(node)
                single.names = [alias]
                yield single
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            yield from node.orelse
        elif not isinstance(node, ast.Pass):
            yield node


def _bound_by(node: ast.stmt) -> set[str]:
    """Return the names that a statement binds, if that is all that it does itself."""
    if isinstance(node, _DEFINITIONS):
        return {node.name}
    if isinstance(node, Import):
        return {(alias.asname or alias.name).partition(".")[0] for alias in node.names} - {_ALL}
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        parts = [part for target in targets for part in ast.walk(target)]
        if not any(isinstance(part, ast.Attribute | ast.Subscript) for part in parts):
            return {part.id for part in parts if isinstance(part, ast.Name)}
    return set()


def _has_effect(node: ast.AST, own: set[str]) -> bool:
    """Tell whether a statement may do more than bind names. `own` are the user's names."""
    called: list[ast.expr] = [node] if isinstance(node, ast.Call) else []
    called += node.decorator_list if isinstance(node, _DEFINITIONS) else []
    if any(name[0] in own or name[-1] not in _HARMLESS for name in map(_callee, called)):
        return True
    if isinstance(node, ast.ClassDef) and any(_callee(base)[0] in own for base in node.bases):
        return True  # A base class may keep a list of its subclasses.
    if isinstance(node, ast.NamedExpr):
        return True
    run = [node.args] if isinstance(node, _FUNCTIONS | ast.Lambda) else ast.iter_child_nodes(node)
    return any(_has_effect(child, own) for child in run)


def _globals_of(node: ast.stmt) -> set[str]:
    names: set[str] = set()
    tables = [symtable.symtable(ast.unparse(node), "", "exec")]
    for table in tables:
        tables += table.get_children()
        is_function = isinstance(table, symtable.Function)
        for one in table.get_symbols():
            if one.is_global() if is_function else one.is_referenced():
                names.add(one.get_name())
    return names


def _uses(node: ast.stmt, name: str) -> set[str]:
    """Return the attributes that a statement takes of a name, or `_ALL` if it uses it whole."""
    taken: Counter[str] = Counter()
    count = 0
    for part in ast.walk(node):
        count += isinstance(part, ast.Name) and part.id == name
        if isinstance(part, ast.Attribute) and getattr(part.value, "id", None) == name:
            taken[part.attr] += 1
    return {*taken} if count == taken.total() > 0 else {_ALL}


def _canonical(node: Any) -> Any:
    """Leave out the empty fields and pieces of text, in which versions of Python differ."""
    if isinstance(node, ast.JoinedStr):
        return ["f", *(_canonical(v) for v in node.values if getattr(v, "value", None) != "")]
    if isinstance(node, ast.AST):
        fields = {name: _canonical(v) for name, v in ast.iter_fields(node) if v not in (None, [])}
        return [type(node).__name__, fields]
    return [*map(_canonical, node)] if isinstance(node, list) else ascii(node)


@dataclass
class _Module:
    statements: list[ast.stmt]
    kept: set[int]


class _Slice:
    """A slice gathers the statements that matter, from a script and its folder."""

    def __init__(self, script: Path) -> None:
        self.script, self.folder = script, script.parent
        self.modules: dict[Path, _Module] = {}
        self._wanted: set[tuple[Path, str, str]] = set()

    def _local(self, node: Import, file: Path) -> list[Path]:
        return [*imported_files(node, file, self.folder)]

    def load(self, file: Path) -> _Module:
        """Keep what importing a file does."""
        if file in self.modules:
            return self.modules[file]
        # A syntax error in a module that a function imports is reported when that function runs.
        source = file.read_bytes() if _parses(file) else b""
        module = self.modules[file] = _Module([*_statements(source)], set())
        local = (n for n in module.statements if not isinstance(n, Import) or self._local(n, file))
        own = {name for node in local for name in _bound_by(node)}
        for node in module.statements:
            if isinstance(node, _FUNCTIONS):  # A title or a choice of estimator changes no result.
                node.decorator_list = [
                    one
                    for one in node.decorator_list
                    if _callee(one)[-1] not in _OURS or _callee(one)[0] in own
                ]
        for index, node in enumerate(module.statements):
            for imported in self._local(node, file) if isinstance(node, Import) else []:
                self.load(imported)
            if not _bound_by(node) or _has_effect(node, own):
                self.keep(file, index)
        return module

    def keep(self, file: Path, index: int) -> None:
        module = self.load(file)
        if index in module.kept:
            return
        module.kept.add(index)
        node = module.statements[index]
        if isinstance(node, Import) and _bound_by(node):
            return  # `want` follows it, as far as it is used.
        for inner in ast.walk(node):
            if isinstance(inner, Import):
                self._follow(inner, file, _ALL)
        names = _globals_of(node)
        for name in names:
            for attribute in _uses(node, name):
                self.want(file, name, attribute)
        parts = {getattr(part, "attr", getattr(part, "name", "")) for part in ast.walk(node)}
        # A name or a module that is given as a text may be any.
        others: set[Path] = set()
        if not _IMPORTING.isdisjoint(names | parts):
            others = {*self.folder.glob("*.py")}
        if (
            others
            or names & _LOOKING_UP
            or "__globals__" in parts
            or {"sys", "modules"} <= names | parts
        ):
            for other in others | {*local_modules(self.script).values()}:
                self.want(other, _ALL)

    def want(self, file: Path, name: str, attribute: str = _ALL) -> None:
        """Keep what binds a name in a file. Of a module that it names, `attribute` is used."""
        if (file, name, attribute) in self._wanted:
            return
        self._wanted.add((file, name, attribute))
        is_whole = name in (_ALL, "__dict__", "__getattribute__")
        for index, node in enumerate(self.load(file).statements):
            if is_whole or not _bound_by(node).isdisjoint([name, "__getattr__"]):
                self.keep(file, index)
                if isinstance(node, Import):
                    self._follow(node, file, _ALL if is_whole else attribute)
        if file.name == "__init__.py":  # Importing a submodule binds its name, with no statement.
            for inner in local_modules(self.script).values():
                if inner != file and inner.is_relative_to(file.parent):
                    if is_whole:
                        self.want(inner, _ALL)
                    elif inner in files_along(name, file.parent):
                        self.want(inner, attribute)

    def _follow(self, node: Import, file: Path, attribute: str) -> None:
        for imported in self._local(node, file):
            self.load(imported)
        for alias in node.names:
            if isinstance(node, ast.Import):
                is_plain = "." not in alias.name
                for module in files_along(alias.name, self.folder):
                    self.want(module, attribute if is_plain else _ALL)
                continue
            source = source_files(node, file, self.folder)
            for module in source[-1:]:
                self.want(module, alias.name, attribute)
            for module in source_files(node, file, self.folder, alias.name)[len(source) :]:
                self.want(module, attribute)


def code_digest(script: Path, code: CodeType) -> str:
    """Digest the function with this code, which `script` defines or imports."""
    found, file = _Slice(script), Path(code.co_filename).resolve()
    found.load(script)
    statements = found.load(file).statements if file.is_file() else []
    # A decorated function's first line is its decorator's, which lies above its statement's.
    ends = (i for i, node in enumerate(statements) if (node.end_lineno or 0) >= code.co_firstlineno)
    if (index := next(ends, None)) is None:
        found.want(script, _ALL)
    else:
        found.keep(file, index)
    kept = {
        "" if path == script else module_name(path, found.folder): [
            _canonical(module.statements[index]) for index in sorted(module.kept)
        ]
        for path, module in found.modules.items()
    }
    return digest({name: statements for name, statements in kept.items() if statements})
