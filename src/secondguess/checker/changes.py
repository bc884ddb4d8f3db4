"""Find what has changed, since a study ran, among all that its calibration depends on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from secondguess.config import Dataset, Detector, Model
from secondguess.config.resolved import ResolvedStudy
from secondguess.config.specs import CHAT_KEYS
from secondguess.detectors.catalog import WEIGHTS
from secondguess.errors import UserError
from secondguess.pipeline.slicing import read_slices
from secondguess.records import Level
from secondguess.study.provenance import differences, fingerprints, without_paths

# Every key counts but these, which say only where and how fast the work runs, or how much of it.
_IRRELEVANT = {
    "model": {"device", "gpus", "batch_size", "datasets", "endpoint", *CHAT_KEYS},
    "endpoint": {"key_env", "concurrency", "timeout", "retries"},
    # Provenance's `data` has the prompt and the sampling, and its fingerprints have the file.
    "dataset": {"limit", "path", "columns", "task", "prompt", "sampling"},
}


def _entry(entries: list[dict[str, Any]] | None, name: str | None) -> dict[str, Any]:
    return next((one for one in entries or [] if one["name"] == without_paths(name)), {})


def _relevant(kind: str, entry: Mapping[str, Any] | None) -> dict[str, Any]:
    return {key: value for key, value in (entry or {}).items() if key not in _IRRELEVANT[kind]}


@dataclass(frozen=True)
class Deployment:
    """This is the part of a study that a checker uses."""

    study: ResolvedStudy
    model: Model
    dataset: Dataset
    detector: Detector
    level: Level
    label: str | None = None

    def changes(self, provenance: Mapping[str, Any]) -> list[str]:
        """Name the settings and the files that are not as the study's provenance has them."""
        data = {self.dataset.name: self.study.settings[self.dataset.name].as_config()}
        then = self._settings(provenance["config"], provenance["data"])
        now = self._settings(without_paths(self.study.as_config()), without_paths(data))
        changed = dict.fromkeys(differences(then, now))
        return [*changed, *self._edited(provenance.get("fingerprints"))]

    def _settings(self, config: Mapping[str, Any], data: Mapping[str, Any]) -> dict[str, Any]:
        scope = (config.get("claims") or {}) if self.level == "claim" else config
        model, own = _entry(config["models"], self.model.name), data.get(self.dataset.name, {})
        found = {
            "sampling.samples": config["sampling"]["samples"],
            "helpers": config["helpers"],
            "model": _relevant("model", model) or None,
            "model.adapter": model.get("adapter"),  # even if the study is older than the key
            "dataset.extract": _entry(config["datasets"], self.dataset.name).get("extract"),
            "endpoint": _relevant("endpoint", model.get("endpoint")) or None,
            "dataset": _relevant("dataset", _entry(config["datasets"], self.dataset.name)),
            **{key: own.get(key) for key in ("task", "prompt", "sampling")},
            # In a list it is compared whole, since any key may be one of its options.
            "detector": [_entry(scope.get("detectors"), self.detector.name)],
            # These count even if the study is older than they are.
            **{f"model.{key}": [model.get(key)] for key in sorted(CHAT_KEYS)},
            "sampling.stop": (own.get("sampling") or {}).get("stop") or None,
        }
        if self.level == "claim":
            keys = ("unit", "language", "samples", "extractor", "judge")
            return found | {"claims": {key: scope.get(key) for key in keys}}
        found |= {key: config[key] for key in ("unanswered", "refusals") if key in config}
        label = _entry(config["labels"], self.label)
        rule = {"method": label.get("method") or label.get("name")} | {
            key: label.get(key) for key in ("threshold", "model", "path")
        }
        # An older study does not spell out its labels' defaults.
        return found | {"label": {key: value for key, value in rule.items() if value is not None}}

    def _edited(self, then: Mapping[str, Any] | None) -> Iterator[str]:
        """An older study has no fingerprints. Models' folders are checked when they load."""
        if then is None:
            return
        now = without_paths(fingerprints(self.study))
        scripts = [self.detector.path or self.detector.options.get(WEIGHTS)]
        scripts += [label.path for label in self.study.labels if label.name == self.label]
        for script in dict.fromkeys(without_paths(scripts)):
            if then["files"].get(script) != now["files"].get(script):
                yield script
        source = without_paths(self.model.source)
        if then["model_code"].get(source) != now["model_code"].get(source):
            yield f"the Python files of {source}"
        planned = then["questions"].get(without_paths(self.model.name), {}).get(self.dataset.name)
        if planned and self._questions() not in (None, planned):
            yield f"the questions of {self.dataset.name}"

    def _questions(self) -> str | None:
        """Digest the dataset's file, unless a deployment has left it behind."""
        alone = self.study.model_copy(update={"datasets": [self.dataset]})
        try:
            slices = read_slices(alone, self.study.settings, quiet=True)[1]
        except UserError:
            return None
        return slices[self.model.name, self.dataset.name].selection.content
