"""Open a finished study, and refuse one whose results no longer follow from its files."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from secondguess.artifact.secrets import without_secrets
from secondguess.config import Model, parse_study
from secondguess.config.resolved import ResolvedStudy
from secondguess.errors import UserError
from secondguess.pipeline.resolve import resolve
from secondguess.pipeline.settings import dataset_settings
from secondguess.pipeline.slicing import read_slices
from secondguess.pipeline.studyfile import Keys, read_whole_study, spelt_out
from secondguess.pipeline.tables_only import planning_tables_only, provenance_of
from secondguess.study.provenance import differences, without_paths

# These keys of a study change no score and no label.
_PRESENTATION = {"tables", "baselines", "selective", "metric", "unanswered"}
# Nor do these, which say where and how fast the work runs. A detector's options may be called so.
_LOGISTICS = {"data_dir", "packages", "device", "gpus", "batch_size", "shard_size"}
# Only these keys of an endpoint change its answers. An artifact withholds its address.
_ASKED = {"logprobs", "top_logprobs", "extra_body"}
# An artifact has these files in other folders, so only their names count.
FILE_KEYS = {"path", "ids", "weights", "adapter"}
OUTSIDE = "outside-"  # It starts the name of an artifact's folder for files from elsewhere.


@dataclass(frozen=True)
class FinishedStudy:
    file: Path
    config: dict[str, Any]  # as the file has it
    study: ResolvedStudy  # which was resolved without its datasets and models
    provenance: dict[str, Any]

    @property
    def results(self) -> Path:
        return Path("results", self.study.name)

    @property
    def figures(self) -> Path:
        return Path("paper_figures", self.study.name)

    def folders_of(self, model: Model) -> list[str]:
        """Return those of a model and its adapter that were folders when the study ran."""
        noted = {PurePath(p).name for p in self.provenance.get("fingerprints", {}).get("files", {})}
        parts = [model.source, model.adapter] if model.is_local else []
        return [part for part in parts if part and PurePath(part).name in noted]

    @property
    def is_restyled(self) -> bool:
        """Tell whether the presentation has changed since the run, which wrote report.html."""
        ran, now = self.provenance["config"], without_paths(self.study.as_config())
        return any(
            differences(_comparable({k: ran[k] for k in _PRESENTATION & {*ran}}), _comparable(now))
        )


def _comparable(value: Any, is_spelt_out: bool = True, keys: Keys = ()) -> Any:
    """Drop the logistics and any defaults left open, and key a list of entries by their names."""
    if isinstance(value, Mapping) and keys[-1:] == ("endpoint",) and "detectors" not in keys:
        return without_secrets({key: item for key, item in value.items() if key in _ASKED})
    if isinstance(value, Mapping):
        return {
            key: _comparable(item, is_spelt_out, (*keys, key))
            for key, item in value.items()
            if (key not in _LOGISTICS or "detectors" in keys) and (is_spelt_out or item is not None)
        }
    if (
        isinstance(value, list)
        and value
        and all(isinstance(v, dict) and "name" in v for v in value)
    ):
        entries = {f"[{one['name']}]": _comparable(one, is_spelt_out, keys) for one in value}
        return {"": sorted(entries)} | entries
    is_path = isinstance(value, str) and (keys[-1] in FILE_KEYS or value.startswith(OUTSIDE))
    return PurePath(value).name if is_path else value


def _changed_settings(finished: FinishedStudy) -> Iterator[str]:
    """A provenance without fingerprints is from a release that did not spell out every default."""
    ran = finished.provenance
    then = _comparable(ran["config"], is_spelt_out="fingerprints" in ran)
    if "fingerprints" not in ran:  # There, a dataset's own settings stand rightly only in `data`.
        for name in (dataset["name"] for dataset in ran["config"]["datasets"]):
            own = ran["data"].get(name, {})
            then["datasets"][f"[{name}]"] |= {k: own.get(k) or {} for k in ("prompt", "sampling")}
    now = _comparable(without_paths(finished.study.as_config()))
    for name in then["detectors"].keys() & now["detectors"].keys() - {""}:
        # An option that was added since is a change too.
        then["detectors"][name] = dict.fromkeys(now["detectors"][name]) | then["detectors"][name]
    then = {"seeds": None} | {key: own for key, own in then.items() if key not in _PRESENTATION}
    yield from (place.replace(".[", "[").rstrip(".") for place in differences(then, now))


def _edited_files(finished: FinishedStudy) -> Iterator[str]:
    """Name the code, weights, models and questions that are here, and not as they were."""
    if not (then := finished.provenance.get("fingerprints")):
        return
    now, noted = finished.study.fingerprints, Counter(PurePath(p).name for p in then["files"])
    for path in (path for path in now if Path(path).expanduser().exists()):
        # Of several files that have one name and lie outside, the provenance holds only one.
        name = PurePath(path).name
        is_noted = noted[name] == sum(PurePath(other).name == name for other in now)
        if is_noted and now[path] not in then["files"].values():
            yield path

    given = parse_study(finished.config)
    for dataset in (d for d in given.datasets if d.path and Path(d.path).expanduser().exists()):
        alone = given.model_copy(update={"datasets": [dataset], "models": given.models_of(dataset)})
        slices = read_slices(alone, {dataset.name: dataset_settings(given, dataset)}, quiet=True)[1]
        planned = {own.get(without_paths(dataset.name)) for own in then["questions"].values()}
        if any(found.selection.content not in planned for found in slices.values()):
            yield f"the questions of {dataset.name}"


def open_finished(file: Path) -> FinishedStudy:
    config = read_whole_study(file)
    given = parse_study(config)
    provenance = provenance_of(given)
    with planning_tables_only():
        finished = FinishedStudy(file, spelt_out(config, given), resolve(config), provenance)
    if changes := [*_changed_settings(finished)] or [*_edited_files(finished)]:
        raise UserError(
            f"{file} has changed since it ran ({', '.join(changes[:6])}), so {finished.results} is "
            f"not its result. Undo that, or run `secondguess run {file}` again."
        )
    return finished
