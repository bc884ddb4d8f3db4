"""What a finished study tells about new answers of the same model."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from secondguess.checker.abstention import AbstentionPolicy
from secondguess.checker.engine import Learnt
from secondguess.config import Dataset, Detector, Label, Model
from secondguess.config.resolved import ResolvedStudy
from secondguess.config.specs import ScoringSpec
from secondguess.detectors.catalog import WEIGHTS, find
from secondguess.detectors.stage import learn
from secondguess.errors import UserError, unknown
from secondguess.evaluation.selective import guaranteed_threshold, held_out
from secondguess.evaluation.threshold import knee
from secondguess.pipeline.planner import plan_study
from secondguess.pipeline.resolve import resolve
from secondguess.pipeline.studyfile import read_study
from secondguess.records import Level
from secondguess.storage import store
from secondguess.study.provenance import without_paths

Entry = TypeVar("Entry", Model, Dataset, Detector, Label)


def _chosen(kind: str, name: str | None, entries: Sequence[Entry]) -> Entry:
    names = [entry.name for entry in entries]
    if name is None and len(entries) > 1:
        raise UserError(f"The study has several {kind}s. Choose with `{kind}`: {', '.join(names)}.")
    for wanted in (name or names[0], str(name).lower()):
        if wanted in names:
            return entries[names.index(wanted)]
    raise UserError(unknown(kind, str(name), names))


def _agrees(then: Any, now: Any) -> bool:
    """A key that did not exist when the study ran is no change."""
    if isinstance(then, dict) and isinstance(now, dict):
        return all(_agrees(value, now.get(name)) for name, value in then.items())
    return bool(then == now)


class StudyResults:
    """Relative paths start at the working folder, as they did in the run."""

    def __init__(self, file: Path, model: str | None, dataset: str | None) -> None:
        self._config = read_study(file)
        self.study = resolve(self._config, read_datasets=False)
        self.model = _chosen("model", model, self.study.models)
        own = [d for m, d in self.study.pairs if m.name == self.model.name]
        self.dataset = _chosen("dataset", dataset, own)
        self._folder = Path("results", self.study.name)
        if not (self._folder / "provenance.json").exists():
            raise UserError(
                f"There is no finished study in {self._folder.resolve()}. Run `secondguess run "
                f"{file.name}` in {Path.cwd()} first."
            )
        self._provenance = store.read_json(self._folder / "provenance.json")
        self._file = file

    @property
    def revisions(self) -> dict[str, str]:
        """These are the revisions that the study ran. A Hub name may have moved on since."""
        models = self._provenance["models"].items()
        return {name: found["revisions"][0] for name, found in models if found["revisions"]}

    def _rows(self, name: str, **wanted: str) -> pd.DataFrame:
        frame = store.read_frame(self._folder / name)
        for column, value in (wanted | {"model": self.model.name}).items():
            frame = frame[frame[column] == value]
        return frame

    def detector(self, name: str | None) -> Detector:
        """The default is the one that the report recommends or features."""
        names = [detector.name for detector in self.study.detectors]
        ranked = self._rows("ranking.csv").dropna(subset="value")["detector"]
        usual = [*ranked, *(name for name in ("ppl-aic", "msp") if name in names), names[-1]]
        detector = _chosen("detector", name or usual[0], self.study.detectors)
        return self._unchanged(detector, level="answer")

    def claim_detector(self, name: str | None) -> tuple[Detector, float]:
        """Return it with its threshold. The default is the one that the report highlights by."""
        if (self.model, self.dataset) not in self.study.claim_pairs:
            raise UserError(
                f"{self._file.name} scores no claims of {self.dataset.name}. Add `claims: true`, "
                "and run it again."
            )
        listed = self.study.claim_settings.detectors
        self._unchanged(listed[0], level="claim")
        rows = self._rows("claim_thresholds.csv", dataset=self.dataset.name).set_index("detector")
        detector = self._unchanged(
            _chosen("claim detector", name or rows.index[0], listed), "claim"
        )
        return detector, float(rows["threshold"][detector.name])

    def for_new_claims(self, study: ResolvedStudy, detector: Detector) -> ResolvedStudy:
        """Give `study` this one's claim settings, and as many samples as the detector had."""
        claims, sampling = self.study.claim_settings, study.sampling
        if self.dataset.has_claims:
            count = claims.samples if find(detector.kind, level="claim").samples else 0
            sampling = sampling.model_copy(update={"samples": count})
        return study.model_copy(update={"claims": claims, "sampling": sampling})

    def _unchanged(self, detector: Detector, level: Level) -> Detector:
        now = self.study.as_config() | {
            "data": {self.dataset.name: self.study.settings[self.dataset.name].as_config()}
        }
        then = self._provenance["config"] | {"data": self._provenance["data"]}
        if not _agrees(*(self._settings(without_paths(c), detector, level) for c in (then, now))):
            raise UserError(
                f"{self._file.name} has changed since it ran, so its calibration does not hold. "
                f"Run `secondguess run {self._file.name}` again."
            )
        return detector

    def _settings(self, config: dict[str, Any], detector: Detector, level: Level) -> dict[str, Any]:
        """Pick all that a score's scale depends on."""

        def entry(entries: list[dict[str, Any]], name: str) -> dict[str, Any]:
            return next((one for one in entries if one["name"] == without_paths(name)), {})

        def picked(values: dict[str, Any], keys: str) -> dict[str, Any]:
            return {name: values.get(name) for name in keys.split()}

        scope = (config.get("claims") or {}) if level == "claim" else config
        return {
            "samples": config["sampling"]["samples"],
            "helpers": config["helpers"],
            "model": picked(
                entry(config["models"], self.model.name), "name path revision dtype answers samples"
            ),
            "data": picked(config["data"].get(self.dataset.name, {}), "task prompt sampling"),
            "detector": [entry(scope.get("detectors", []), detector.name)],
            "claims": picked(scope, "unit language samples"),
        }

    def learnt(self, detector: Detector, level: Level) -> dict[tuple[str, Level], Learnt]:
        scorer = find(detector.kind, detector.path, level=level)
        is_trained = scorer.method.learner and WEIGHTS not in detector.options
        if not (scorer.method.fit or scorer.detrended or is_trained):
            return {}
        plan, place = plan_study(self._config), (self.model.name, self.dataset.name, level)
        [run] = [run for run in plan.scores if (run.model, run.dataset, run.level) == place]
        scores = plan.scores[run][detector.name]
        needed = Path(scores.weights if is_trained else scores.stored.shards[0])
        if not needed.exists():
            raise UserError(
                f"{detector.name} learns from the study's answers, and {needed} is gone. Run "
                f"`secondguess run {self._file.name}` again, or choose another `detector`."
            )
        if is_trained:
            return {(detector.name, level): Learnt({}, weights=needed)}
        scoring = ScoringSpec(stored=scores.stored, detectors={}, samples=run.samples)
        found = learn(scoring, scores.detector)
        return {(detector.name, level): Learnt(*found)}

    def policy(
        self, detector: Detector, label: str | None, error: float | None
    ) -> AbstentionPolicy:
        """The thresholds are those of selective.csv and thresholds.csv, in full precision."""
        place = {"dataset": self.dataset.name}
        scores = self._rows("scores.parquet", **place, detector=detector.name).set_index("id")[
            "score"
        ]
        labels = self._rows("labels.parquet", **place)
        names = [*labels["label"].unique()]
        if label and label not in names:
            raise UserError(unknown("label", label, names))
        if not names:
            if error is not None:
                raise UserError(
                    f"{self.dataset.name} has no references, so no `error` can be promised."
                )
            return AbstentionPolicy(
                detector.name, knee(scores.to_numpy()), None, np.empty(0), np.empty(0)
            )

        complete = labels.groupby("id")["label"].transform("size") == len(names)
        rows = labels[complete & (labels["label"] == (label or names[0]))].join(
            scores, "id", how="inner"
        )
        score, wrong, choosing = (
            rows["score"].to_numpy(),
            rows["wrong"].to_numpy(),
            ~held_out(rows["id"]),
        )
        defined = np.isfinite(score)
        known = np.where(defined, score, score[defined].max() if defined.any() else 0)
        selective = self.study.selective
        for target in sorted(selective.error) if error is None else [error]:
            cut = guaranteed_threshold(
                wrong[choosing], score[choosing], target, selective.confidence
            )
            if not math.isnan(cut):
                return AbstentionPolicy(
                    detector.name, cut, target, known, rows["quality"].to_numpy()
                )
        if error is not None:
            raise UserError(
                f"On these {len(rows)} questions, no threshold of {detector.name} guarantees an "
                f"error rate of {error:g}. Allow more, or run the study with more questions."
            )
        return AbstentionPolicy(detector.name, knee(score), None, known, rows["quality"].to_numpy())
