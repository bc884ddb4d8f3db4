"""Say which software an artifact needs, and carry the part that has no other source."""

import ast
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from secondguess import __version__
from secondguess.runtime.shipped import PACKAGE, SHIPPED

WHEEL = f"secondguess-{__version__}-py3-none-any.whl"
# The presets stay out, since a checkout's config/ may hold its user's other studies.
_WORKFLOW = ("Snakefile", "workflow", "envs", "config/published", "slurm", "profiles")
# Any other file in those folders is a stray one, such as a log.
_KINDS = {
    *(".py", ".typed", ".smk", ".jinja", ".rst", ".tex", ".yaml", ".toml", ".txt", ".csv"),
    *(".jsonl", "Snakefile"),
}


def _plain(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _imported_packages(files: Iterable[Path]) -> Iterator[str]:
    providers = metadata.packages_distributions()
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_bytes()))):
        modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        modules += [node.module or ""] if isinstance(node, ast.ImportFrom) else []
        yield from (name for one in modules for name in providers.get(one.partition(".")[0], []))


def constraints(provenance: Mapping[str, Any], plugins: Iterable[Path]) -> str:
    """Pin each package as the study ran it, or else as it is installed or tested."""
    lines = (SHIPPED / "envs/pins.txt").read_text(encoding="utf-8").splitlines()
    pins = {_plain(name): pin for name, _, pin in (x.partition("==") for x in lines) if pin}
    installed = {_plain(found.name): found.version for found in metadata.distributions()}
    names = {*pins, *map(_plain, _imported_packages(plugins))} - {"secondguess"}
    # A model's are noted as "torch 2.13.0, transformers 5.27.1", and may be another environment's.
    noted = (text for model in provenance["models"].values() for text in model.get("packages", []))
    ran = provenance["packages"] | dict(re.findall(r"([\w-]+) (\d[^\s,]*)", " ".join(noted)))
    versions = pins | installed | {_plain(name): version for name, version in ran.items()}
    # A local version such as `+cpu` is on no package index.
    return "".join(f"{name}=={versions[name].partition('+')[0]}\n" for name in sorted(names))


def requirements(plugins: Iterable[Path], packages: Iterable[str], has_endpoint: bool) -> str:
    further = {*packages, *_imported_packages(plugins)} - {"secondguess"}
    own = f"./{WHEEL}[api]" if has_endpoint else f"./{WHEEL}"
    return "".join(f"{line}\n" for line in ["--constraint pins.txt", own, *sorted(further)])


def _files(root: Path) -> list[Path]:
    found = [root] if root.is_file() else sorted(root.rglob("*"))
    return [file for file in found if file.is_file() and (file.suffix or file.name) in _KINDS]


def _content(file: Path) -> bytes:
    """The SLURM profile may have been filled in with an account, which would name its owner."""
    site = rb'(setdefault\("SECONDGUESS_(?!CPUS)\w+", ).*'
    is_profile = file.parent == SHIPPED / "slurm"
    return re.sub(site, rb'\1"")', file.read_bytes()) if is_profile else file.read_bytes()


def write_wheel(folder: Path) -> None:
    """Pack the code that is running. An installed package has no source to build a wheel from."""
    files = {f"secondguess/{file.relative_to(PACKAGE)}": file for file in _files(PACKAGE)}
    for file in (file for part in _WORKFLOW for file in _files(SHIPPED / part)):
        files[f"secondguess/_workflow/{file.relative_to(SHIPPED)}"] = file
    installed, info = metadata.distribution("secondguess"), f"secondguess-{__version__}.dist-info"
    texts = {
        f"{info}/{n}": installed.read_text(n) or ""
        for n in ("METADATA", "WHEEL", "entry_points.txt")
    }
    texts[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, *texts, f"{info}/RECORD"])
    with zipfile.ZipFile(folder / WHEEL, "w") as wheel:
        for name, content in ({n: _content(file) for n, file in files.items()} | texts).items():
            wheel.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
