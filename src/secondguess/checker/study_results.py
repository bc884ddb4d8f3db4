"""What a finished study tells about new answers of the same model."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from secondguess.checker.abstention import AbstentionPolicy
from secondguess.checker.changes import Deployment
from secondguess.checker.engine import Learnt
from secondguess.config import Dataset, Detector, Label, Model, parse_study
from secondguess.config.resolved import ResolvedStudy
from secondguess.config.specs import ScoringSpec
from secondguess.detectors.catalog import WEIGHTS, find
from secondguess.detectors.stage import learn
from secondguess.errors import UserError, unknown
from secondguess.evaluation.abstention import Goal, deployed, reaching, without_labels
from secondguess.evaluation.pairs import line_up, unlabelled_scores
from secondguess.pipeline.findings import recalled
from secondguess.pipeline.metadata import metadata_of
from secondguess.pipeline.planner import plan_study
from secondguess.pipeline.resolve import resolve
from secondguess.pipeline.studyfile import read_study
from secondguess.records import Level
from secondguess.storage import store

Entry = TypeVar("Entry", Model, Dataset, Detector, Label)


def _chosen(kind: str, name: str | None, entries: Sequence[Entry]) -> Entry:
    names = [entry.name for entry in entries]
    if name is None and len(entries) > 1:
        raise UserError(f"The study has several {kind}s. Choose with `{kind}`: {', '.join(names)}.")
    for wanted in (name or names[0], str(name).lower()):
        if wanted in names:
            return entries[names.index(wanted)]
    raise UserError(unknown(kind, str(name), names))


class StudyResults:
    """Relative paths start at the working folder, as they did in the run."""

    def __init__(self, file: Path, model: str | None, dataset: str | None) -> None:
        self._config = read_study(file)
        given = parse_study(self._config)
        self._folder = Path("results", given.name)
        if not (self._folder / "provenance.json").exists():
            raise UserError(
                f"There is no finished study in {self._folder.resolve()}. Run `secondguess run "
                f"{file.name}` in {Path.cwd()} first."
            )
        self._provenance = store.read_json(self._folder / "provenance.json")
        self._file = file
        # The datasets' files are not read here, and what they hold may change the prompt.
        self.study = resolve(recalled(given, self._provenance["config"]), read_datasets=False)
        self.model = _chosen("model", model, self.study.models)
        own = [d for m, d in self.study.pairs if m.name == self.model.name]
        self.dataset = _chosen("dataset", dataset, own)

    @property
    def revisions(self) -> dict[str, str]:
        """These are the revisions that the study ran. A Hub name may have moved on since."""
        models = self._provenance["models"].items()
        # Two entries may share a name there, as ../a/final and ../b/final do.
        is_noted = (self._folder / "models.csv").exists()
        own = {*self._rows("models.csv")["revision"]} if is_noted else set()
        return {
            name: max(found["revisions"], key=own.__contains__)
            for name, found in models
            if found["revisions"]
        }

    def _rows(self, name: str, **wanted: str) -> pd.DataFrame:
        frame = store.read_frame(self._folder / name)
        for column, value in (wanted | {"model": self.model.name}).items():
            frame = frame[frame[column] == value]
        return frame

    def detector(self, name: str | None) -> Detector:
        """The default is the recommended one. Without one, it warns and takes the leader.

        A grid's name stands for the variant that is best on all of the study's questions.
        """
        for grid in metadata_of(self.study).grids:
            is_free = name not in {detector.name for detector in self.study.detectors}
            is_noted = (self._folder / "grid_choices.csv").exists()
            if is_free and is_noted and name in (grid.name, grid.chosen.name):
                rows = self._rows("grid_choices.csv", dataset=self.dataset.name)
                is_best = (
                    rows["best"].astype(str) == "True"
                )  # Other files have a name in that column.
                best = rows["detector"][is_best & rows["detector"].isin(grid.variants)]
                name = next(iter(best), name)
        if name is None and (self._folder / "recommendations.csv").exists():
            name = next(iter(self._rows("recommendations.csv")["detector"].dropna()), None)
        if name is None:
            ranked = self._rows("ranking.csv").dropna(subset="value")["detector"]
            name = next(iter(ranked), metadata_of(self.study).featured)
            warnings.warn(
                f"{self._file.name} recommends no detector for {self.model.name}. "
                f"{self._why_not()} Using {name} all the same. To choose, pass `detector`.",
                stacklevel=3,
            )
        return _chosen("detector", name, self.study.detectors)

    def _why_not(self) -> str:
        if not (self._folder / "recommendations.csv").exists():
            return "An earlier release ran it: run it again, which asks no model anew."
        reasons = self._rows("recommendations.csv")["reason"]
        return str(next(iter(reasons), "Its answers have no labels."))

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

    def _unchanged(self, detector: Detector, level: Level, label: str | None = None) -> Detector:
        used = Deployment(self.study, self.model, self.dataset, detector, level, label)
        if changes := used.changes(self._provenance):
            raise UserError(
                f"{self._file.name} has changed since it ran ({', '.join(changes)}), so its "
                f"calibration does not hold. Run `secondguess run {self._file.name}` again."
            )
        return detector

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

    def policy(self, detector: Detector, label: str | None, goal: Goal | None) -> AbstentionPolicy:
        """Without a `goal`, the threshold is that of abstention.csv."""
        metadata, dataset = metadata_of(self.study), self.dataset.name
        scores, labels = (self._rows(f"{n}.parquet", dataset=dataset) for n in ("scores", "labels"))
        names = [*labels["label"].unique()]
        if label and label not in names:
            raise UserError(unknown("label", label, names))
        label = label or next(iter(names), None)
        self._unchanged(detector, "answer", label)
        if label is None:
            if goal and goal[0] != "coverage":
                raise UserError(f"{dataset} has no references, so no `{goal[0]}` can be promised.")
            metadata = metadata.model_copy(update={"unlabelled": [(self.model.name, dataset)]})
            own = scores[scores["detector"] == detector.name]
            score = unlabelled_scores(metadata, own, self._rows("answer_stats.parquet"))["score"]
            threshold = without_labels(score.to_numpy(), goal or metadata.goal)
            return AbstentionPolicy(detector.name, threshold, np.empty(0), np.empty(0))

        pair = next(line_up(metadata, scores, labels)).scored_by(detector.name)
        if goal is None:
            threshold = deployed(metadata, pair, detector.name, label)
        else:
            threshold = reaching(pair, detector.name, label, goal, metadata.confidence)
            if math.isnan(threshold.value):
                wanted = "guarantees an error rate" if goal[0] == "error" else f"has a {goal[0]}"
                raise UserError(
                    f"On these {pair.question_count} questions, no threshold of {detector.name} "
                    f"{wanted} of {goal[1]:g}. Ask for less, or run the study with more questions."
                )
        known = pair.score(detector.name)
        defined = np.isfinite(known)
        known = np.where(defined, known, known[defined].max() if defined.any() else 0)
        return AbstentionPolicy(detector.name, threshold, known, pair.quality[label].to_numpy())
