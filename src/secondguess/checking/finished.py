"""What a finished study tells about new answers of the same model."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from secondguess import store
from secondguess.checking.engine import Learnt
from secondguess.checking.rule import Rule
from secondguess.config import Dataset, Detector, Label, Model, Study, parse_study
from secondguess.detectors.catalog import WEIGHTS, find
from secondguess.detectors.stage import learn
from secondguess.errors import UserError, unknown
from secondguess.evaluation.selective import guaranteed_threshold, held_out
from secondguess.evaluation.threshold import knee
from secondguess.jobspec import ScoringSpec
from secondguess.planning.completing import completed
from secondguess.planning.plan import Plan
from secondguess.planning.studyfile import read_study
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


class Finished:
    """Relative paths start at the working folder, as they did in the run."""

    def __init__(self, file: Path, model: str | None, dataset: str | None) -> None:
        self._config = read_study(file)
        self.study = completed(parse_study(self._config))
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
        """Those that the study ran. A Hub name may have moved on since."""
        models = self._provenance["models"].items()
        return {name: found["revisions"][0] for name, found in models if found["revisions"]}

    def _rows(self, name: str, **wanted: str) -> pd.DataFrame:
        frame = store.read_frame(self._folder / name)
        for column, value in (wanted | {"model": self.model.name}).items():
            frame = frame[frame[column] == value]
        return frame

    def detector(self, name: str | None) -> Detector:
        """By default, the one that the report recommends or features."""
        names = [detector.name for detector in self.study.detectors]
        ranked = self._rows("ranking.csv").dropna(subset="value")["detector"]
        usual = [*ranked, *(name for name in ("ppl-aic", "msp") if name in names), names[-1]]
        detector = _chosen("detector", name or usual[0], self.study.detectors)
        return self._unchanged(detector, of_claims=False)

    def claim_detector(self, name: str | None) -> tuple[Detector, float]:
        """By default, the one that the report highlights by. With its threshold."""
        if (self.model, self.dataset) not in self.study.claim_places:
            raise UserError(
                f"{self._file.name} scores no claims of {self.dataset.name}. Add `claims: true`, "
                "and run it again."
            )
        listed = self.study.claim_settings.detectors
        self._unchanged(listed[0], of_claims=True)
        rows = self._rows("claim_thresholds.csv", dataset=self.dataset.name).set_index("detector")
        detector = self._unchanged(_chosen("claim detector", name or rows.index[0], listed), True)
        return detector, float(rows["threshold"][detector.name])

    def for_new_claims(self, study: Study, detector: Detector) -> Study:
        """`study`, with this one's claim settings, and as many samples as the detector had."""
        claims, sampling = self.study.claim_settings, study.sampling
        if self.dataset.has_claims:
            count = claims.samples * bool(find(detector.kind, of_claims=True).samples)
            sampling = sampling.model_copy(update={"samples": count})
        return study.model_copy(update={"claims": claims, "sampling": sampling})

    def _unchanged(self, detector: Detector, of_claims: bool) -> Detector:
        ran = parse_study(self._provenance["config"])
        then, now = (self._settings(study, detector, of_claims) for study in (ran, self.study))
        if then != now:
            raise UserError(
                f"{self._file.name} has changed since it ran, so its calibration does not hold. "
                f"Run `secondguess run {self._file.name}` again."
            )
        return detector

    def _settings(self, study: Study, detector: Detector, of_claims: bool) -> Any:
        """All that a score's scale depends on."""
        listed = study.claim_settings.detectors if of_claims else study.detectors
        cutting = {"unit", "language", "samples"} if of_claims else set()
        model = {"path", "revision", "dtype", "answers", "samples"}
        return without_paths(
            [
                study.model_dump(include={"prompt", "sampling", "helpers"}),
                [
                    entry.model_dump(include=model)
                    for entry in study.models
                    if without_paths(entry.name) == without_paths(self.model.name)
                ],
                [
                    entry.model_dump(include={"task", "prompt", "sampling"})
                    for entry in study.datasets
                    if entry.name == self.dataset.name
                ],
                [entry.model_dump() for entry in listed if entry.name == detector.name],
                study.claim_settings.model_dump(include=cutting),
            ]
        )

    def learnt(self, detector: Detector, of_claims: bool) -> dict[tuple[str, bool], Learnt]:
        scorer = find(detector.kind, detector.path, of_claims=of_claims)
        is_trained = scorer.method.learner and WEIGHTS not in detector.options
        if not (scorer.method.fit or scorer.detrended or is_trained):
            return {}
        plan, place = Plan(self._config), (self.model.name, self.dataset.name, of_claims)
        [run] = [run for run in plan.scores if (run.model, run.dataset, bool(run.split)) == place]
        stored = plan.stored(run, scorer.signals, detector.limit, scorer.method.parts)
        needed = Path(plan.weights[run, detector.name] if is_trained else stored.shards[0])
        if not needed.exists():
            raise UserError(
                f"{detector.name} learns from the study's answers, and {needed} is gone. Run "
                f"`secondguess run {self._file.name}` again, or choose another `detector`."
            )
        if is_trained:
            return {(detector.name, of_claims): Learnt({}, weights=needed)}
        scoring = ScoringSpec(stored=stored, detectors={}, samples=run.samples)
        found = learn(scoring, plan.detector_spec(run, detector))
        return {(detector.name, of_claims): Learnt(*found)}

    def rule(self, detector: Detector, label: str | None, error: float | None) -> Rule:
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
            return Rule(detector.name, knee(scores.to_numpy()), None, np.empty(0), np.empty(0))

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
                return Rule(detector.name, cut, target, known, rows["quality"].to_numpy())
        if error is not None:
            raise UserError(
                f"On these {len(rows)} questions, no threshold of {detector.name} guarantees an "
                f"error rate of {error:g}. Allow more, or run the study with more questions."
            )
        return Rule(detector.name, knee(score), None, known, rows["quality"].to_numpy())
