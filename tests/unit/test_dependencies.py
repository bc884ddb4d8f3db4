"""What the code imports is declared, bounded and pinned."""

import ast
import re
import runpy
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from conftest import ROOT, need_tagger
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
FOR_USERS = PROJECT["dependencies"] + [
    line for extra, lines in EXTRAS.items() if extra != "dev" for line in lines
]


def imported_by(file):
    if file.suffix != ".py":  # a rule file is not Python
        return {*re.findall(r"^ *(?:from|import) (\w+)", file.read_text(), re.MULTILINE)}
    nodes = [*ast.walk(ast.parse(file.read_text()))]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    return {name.partition(".")[0] for name in names}


@pytest.mark.parametrize(
    ("folders", "declared"),
    [(["src", "workflow"], FOR_USERS), (["tests", "docs"], [*FOR_USERS, *EXTRAS["dev"]])],
)
def test_every_import_is_declared(folders, declared):
    files = [f for name in folders for f in (ROOT / name).rglob("*") if f.suffix in {".py", ".smk"}]
    modules = {module for file in files for module in imported_by(file)}
    modules -= {*sys.stdlib_module_names, "secondguess", *(file.stem for file in files)}
    owners = packages_distributions()
    needed = {canonicalize_name(owners.get(module, [module])[0]) for module in modules}
    assert needed - {Requirement(line).name for line in declared} == set()
    assert "numpy" in needed


def test_every_dependency_has_bounds_that_start_at_its_pin():
    lines = (ROOT / "envs/pins.txt").read_text().splitlines()[1:]
    pins = dict(line.split("==") for line in lines)
    for needed in map(Requirement, [*FOR_USERS, *EXTRAS["dev"]]):
        bounds = {bound.operator: bound.version for bound in needed.specifier}
        assert bounds.keys() == {">=", "<"}, needed
        assert f"{pins[needed.name]}.".startswith(f"{bounds['>=']}."), needed
        assert pins[needed.name] in needed.specifier


def test_the_launcher_and_the_conda_environments_follow_the_pins():
    need_tagger()
    files = runpy.run_path(f"{ROOT}/envs/pin.py")["generated"]()
    for path, text in files.items():
        assert path.read_text() == text, "Run .venv/bin/python envs/pin.py"
    assert {path.name for path, text in files.items() if "torch==" in text} == {
        "pins.txt",
        "model.yaml",
    }
