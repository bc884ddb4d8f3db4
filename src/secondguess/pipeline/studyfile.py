"""Refuse what YAML would silently read as something else than the user typed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from secondguess.config import Study
from secondguess.data.formats import read_text
from secondguess.errors import UserError

Keys = tuple[str, ...]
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


def read_whole_study(path: Path) -> dict[str, Any]:
    """Read the study that a command names."""
    if not path.is_file():
        raise UserError(f"There is no study {path} in {Path.cwd()}. `secondguess init` writes one.")
    if not isinstance(config := read_study(path), dict):
        raise UserError(f"{path} is not a study. `secondguess init` writes one to start from.")
    return config


def with_texts(value: Any, change: Callable[[Keys, str], str], keys: Keys = ()) -> Any:
    """Return a config with each text changed. `change` also gets the keys that lead to it."""
    if isinstance(value, dict):
        return {k: with_texts(v, change, (*keys, str(k).lower())) for k, v in value.items()}
    if isinstance(value, list):
        return [with_texts(item, change, keys) for item in value]
    return change(keys, value) if isinstance(value, str) else value


def spelt_out(config: dict[str, Any], study: Study) -> dict[str, Any]:
    """Return a config with lower-case keys at its top, and a mapping for each model and dataset."""
    config = {str(key).lower(): value for key, value in config.items()}
    for kind, entries in (("models", study.models), ("datasets", study.datasets)):
        written = config[kind] if isinstance(config[kind], list) else [config[kind]] * len(entries)
        config[kind] = [
            entry.model_dump(include={"name", "path", "hub"}, exclude_none=True)
            | {k.lower(): v for k, v in dict(own).items() if k.lower() != "name"}
            for entry, own in zip(
                entries, (w if isinstance(w, dict) else {} for w in written), strict=True
            )
        ]
    return config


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
