"""Find the plugins in a user's file, or keep those of the running program."""

import inspect
import runpy
import sys
import sysconfig
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from secondguess.errors import UserError
from secondguess.plugins.absent import standing_in
from secondguess.plugins.code import code_digest
from secondguess.plugins.functions import MARK, Plugin, describe_error
from secondguess.storage.scripts import imported_packages, local_modules, script_fingerprint

_FROM_PROGRAM: dict[str, "PluginFile"] = {}  # by what stands in for a path
_FOLDERS: list[str] = []  # that were added to `sys.path`


@dataclass
class PluginFile:
    file: Path | None  # None for a function of the running program
    plugins: list[Plugin]
    missing: str = ""  # the first module that it imports and that is not installed here
    fault: str = ""  # the message for that
    _digests: dict[Plugin, str] = field(default_factory=dict)

    def of_kind(self, kind: str) -> dict[str, Any]:
        """Return plugins by name. A signal goes by the parameter with which a detector reads it."""
        if kind == "signal":
            return {name: one for plugin in self.plugins for name, one in plugin.signals.items()}
        if found := {plugin.name: plugin for plugin in self.plugins if plugin.kind == kind}:
            return found
        raise UserError(
            self.fault
            or f"{self.file and self.file.name} defines no {kind}. Put `@{kind}`, from "
            f"secondguess.{kind}s, above the function."
        )

    def digest(self, plugin: Plugin) -> str:
        """Digest one plugin's code, and no other of the file."""
        if self.file and plugin not in self._digests:
            self._digests[plugin] = code_digest(self.file, plugin.code) + plugin.stored_form
        return self._digests.get(plugin, "")

    def check_unchanged(self, plugin: Plugin, planned: str) -> None:
        """Work is stored under the planned digest, so other code must not write it."""
        if self.digest(plugin) != planned:
            raise UserError(
                f"The {plugin.kind} {plugin.title} has changed since this run began. Run the same "
                "command again, and the new code is used. Finished work is kept."
            )


def remember(plugin: Plugin) -> str:
    """Keep a function of the running program, and return what stands in for its path."""
    path = f"<function {id(plugin)}>"
    _FROM_PROGRAM[path] = PluginFile(None, [plugin])
    return path


def load(path: str) -> PluginFile:
    if path in _FROM_PROGRAM:
        return _FROM_PROGRAM[path]
    file = Path(path).expanduser().resolve()
    if not file.is_file():
        raise UserError(f"there is no file {path}. A relative path starts at {Path.cwd()}.")
    return _loaded(file, script_fingerprint(file))


def _import_beside(file: Path, modules: Iterable[str]) -> None:
    """Let a file import its own modules as they are now, though others had the same names."""
    for name in modules:
        source = Path(getattr(sys.modules.get(name), "__file__", None) or "")
        if any(source.is_relative_to(folder) for folder in _FOLDERS) and _is_users(source):
            del sys.modules[name]
    folder = str(file.parent)
    if folder in _FOLDERS or folder not in sys.path:
        _FOLDERS[:] = dict.fromkeys([folder, *_FOLDERS])
        sys.path[:] = [*(entry for entry in sys.path if entry not in _FOLDERS), *_FOLDERS]


def _is_users(source: Path) -> bool:
    """An environment may lie inside the user's folder."""
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(source.parts)
    return not is_installed and not source.is_relative_to(sysconfig.get_path("stdlib"))


def unwatched_modules(file: Path) -> list[str]:
    """Return the user's modules that a loaded file imports from outside its folder."""

    def is_users(name: str) -> bool:
        spec = getattr(sys.modules.get(name), "__spec__", None) or PathFinder.find_spec(name)
        return bool(spec and spec.has_location and _is_users(Path(str(spec.origin))))

    return sorted(
        filter(is_users, imported_packages(file) - {"secondguess", *sys.stdlib_module_names})
    )


def _run(file: Path) -> list[Plugin]:
    functions = filter(inspect.isfunction, runpy.run_path(str(file)).values())
    plugins: list[Plugin] = [vars(one)[MARK] for one in functions if MARK in vars(one)]
    signals: dict[str, Plugin] = {}
    for name, one in (item for plugin in plugins for item in plugin.signals.items()):
        if signals.setdefault(name, one) is not one:
            raise UserError(f"two signals are called `{name}`. Rename one.")
    return plugins


@cache
def _loaded(file: Path, fingerprint: str) -> PluginFile:
    """Run a file, once for each content."""
    modules = local_modules(file)
    _import_beside(file, [*modules][1:])
    try:
        return PluginFile(file, _run(file))
    except ModuleNotFoundError as error:
        missing, fault = str(error.name), describe_error(error, str(file))
    except Exception as error:
        raise UserError(describe_error(error, str(file))) from error
    try:
        with standing_in({*map(str, modules.values())}):
            plugins = _run(file)
    except (ModuleNotFoundError, UserError) as error:
        raise UserError(describe_error(error, str(file))) from error
    except Exception as error:
        raise UserError(
            f"{fault}\nPlanning does without {missing}, unless the file's top level computes with "
            f"it. Move such lines into a function. {describe_error(error, str(file))}"
        ) from error
    for plugin in plugins:
        for one in (plugin, *plugin.signals.values()):
            one.fault = fault
    return PluginFile(file, plugins, missing, fault)
