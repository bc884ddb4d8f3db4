"""Refuse what YAML would silently read as something else than the user typed."""

from pathlib import Path
from typing import Any

import yaml

from secondguess.data.formats import read_text
from secondguess.errors import UserError

_TEXT_KEYS = {"name", "path", "revision", "ids", "data_dir", "subset", "split", "sheet", "answers"}
_TEXT_KEYS |= {"adapter", "adapter_revision"}


def check_study_file(path: Path) -> None:
    if path.suffix.lower() in {".yaml", ".yml"}:
        _check(path, yaml.compose(read_text(path), yaml.SafeLoader))


def read_study(path: Path) -> Any:
    """Read a study's file as Snakemake does."""
    try:
        check_study_file(path)
        return yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}\nCorrect it there.") from None


def _check(path: Path, node: yaml.Node | None) -> None:
    if isinstance(node, yaml.SequenceNode):
        for item in node.value:
            _check(path, item)
    elif isinstance(node, yaml.MappingNode):
        lines: dict[str, int] = {}
        for key, value in node.value:
            name, line = str(key.value).lower(), key.start_mark.line + 1
            if name in lines:
                raise UserError(
                    f"{path}, line {line}: `{name}` is also set on line {lines[name]}. Keep one."
                )
            lines[name] = line
            if name in _TEXT_KEYS and value.tag.endswith((":int", ":float")):
                read = str(yaml.safe_load(value.value))
                if read != value.value:
                    raise UserError(
                        f"{path}, line {line}: YAML reads {value.value} as the number {read}. "
                        "Put it in quotes."
                    )
            _check(path, value)
