"""Tell the files of `stack`'s first form from today's, which go by the same name."""

from pathlib import Path

from secondguess.config.specs import DetectorSpec
from secondguess.storage import store

_FIRST_FORMS = {"stack": "stack-v1", "stack-greedy": "stack-greedy-v1"}


def stored_method(method: str, options: str) -> str:
    """Return today's name of the method in a file. The first forms had no options to store."""
    return _FIRST_FORMS.get(method, method) if options == "{}" else method


def as_trained(spec: DetectorSpec, weights: store.File | None) -> DetectorSpec:
    """Return the form of a detector that a file holds. Loading refuses any other file."""
    first = _FIRST_FORMS.get(spec.method)
    if not first or spec.path or not weights or not (file := Path(weights).expanduser()).is_file():
        return spec
    table = store.read_table(file)
    if not {"method", "options"} <= {*table.column_names}:
        return spec
    methods = map(stored_method, table["method"].to_pylist(), table["options"].to_pylist())
    return spec.model_copy(update={"method": first}) if first in methods else spec
