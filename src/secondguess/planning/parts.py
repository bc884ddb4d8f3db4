"""Which work files go into each of a study's own files, and under which names."""

from typing import Any

from secondguess.detectors.catalog import SWEPT_DETECTORS, scorer_of
from secondguess.jobspec import SweepSpec
from secondguess.keys import key
from secondguess.planning.plan import Plan
from secondguess.planning.work import WORK, Run

Part = dict[str, Any]


def _names(run: Run) -> Part:
    return {"model": run.model, "dataset": run.dataset}


def _label(plan: Plan, run: Run, name: str) -> Part:
    label = next(label for label in plan.study.labels if label.name == name)
    return {"label": name, "threshold": label.cut, "quality_path": plan.quality_of(run, label)}


class Parts:
    def __init__(self, plan: Plan) -> None:
        study = plan.study
        detectors = [(run, detector) for run in plan.main for detector in study.detectors]
        self.answers = [
            _names(run) | {"questions": run.questions, "shards": run.shards} for run in plan.main
        ]
        self.scores = [
            _names(run)
            | {"detector": d.name}
            | dict(zip(("path", "column"), plan.scores[run][d.name], strict=True))
            for run, d in detectors
        ]
        self.labels = [
            _names(run) | _label(plan, run, label.name)
            for run in plan.main
            for label in plan.labels_of(run)
        ]
        self.costs = [
            _names(run)
            | {"detector": d.name, "sampled": scorer.samples > 0}
            | {"signals": {name: plan.read[run, d.name].signals[name] for name in scorer.signals}}
            for run, d in detectors
            for scorer in [scorer_of(plan.detector_spec(run, d))]
        ]
        self.claims = [
            _names(run)
            | {"stored": plan.stored(run, []).model_dump(), "judged": plan.verdicts[run]}
            | {"scores": {d.name: [*plan.scores[run][d.name]] for d in plan.detectors_of(run)}}
            for run in plan.claims.runs
        ]
        self.transfer = [
            {"model": run.model, "train": run.dataset, "of_claims": bool(run.split)}
            | {"path": plan.trained_scores(job, "transfer")}
            for job, run in plan.trained.items()
            if plan.trainings[job].tests
        ]
        generators = {run.model: plan.generations[run.generation].model for run in plan.scores}
        self.models = [
            {"model": m.name, "record": plan.record_of(generators[m.name]), "wrote": not m.answers}
            for m in study.models
        ]

        self.sweep_specs: dict[str, SweepSpec] = {}
        self.sweeps: list[Part] = []
        for axis in ("samples", "layers"):
            if settings := getattr(study.sweeps, axis):
                self._sweep(
                    plan, plan.swept, axis, None if settings == "all" else sorted({*settings})
                )
        for axis, setting, run in plan.resampled:
            self._sweep(plan, run, axis, [setting])

    def _sweep(self, plan: Plan, run: Run, axis: str, settings: list[float] | None) -> None:
        study = plan.study
        # A swept detector keeps the options that the study's first such detector has.
        options = {d.kind: d.options for d in study.detectors[::-1] if d.kind in SWEPT_DETECTORS}
        spec = SweepSpec(
            axis=axis, settings=settings, samples=study.sampling.samples, options=options
        )
        name = key(axis, spec.model_dump())
        self.sweep_specs[name] = spec
        path = f"{WORK}/sweeps/{run.key}/{name}.parquet"
        self.sweeps.append(
            _names(run) | {"axis": axis, "path": path} | _label(plan, run, plan.swept_label)
        )


def files_of(value: Any) -> list[str]:
    """The work files that parts name, each once."""
    if isinstance(value, str):
        return [value] if value.startswith(f"{WORK}/") else []
    nested = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return list(dict.fromkeys(file for item in nested for file in files_of(item)))
