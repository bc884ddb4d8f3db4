"""The jobs that gather a study's own files. Each gets parts: names, and the work files to read."""

from typing import Any

from secondguess.config.specs import ScoringSpec
from secondguess.detectors.catalog import scorer_of
from secondguess.pipeline.plan import Job, Plan, Scores
from secondguess.pipeline.work import WORK, Run, record_of

Part = dict[str, Any]


def _files(value: Any) -> tuple[str, ...]:
    """Return the work files that parts name, each once."""
    if isinstance(value, str):
        return (value,) if value.startswith(f"{WORK}/") else ()
    nested = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return tuple(dict.fromkeys(file for item in nested for file in _files(item)))


def collecting_jobs(plan: Plan) -> dict[str, Job]:
    """Return the jobs by their rules."""
    study, runs = plan.study, plan.answer_runs
    thresholds = {label.name: label.cut for label in study.labels}

    def part(run: Run, **more: Any) -> Part:
        return {"model": run.model, "dataset": run.dataset, **more}

    def label(run: Run, name: str) -> Part:
        return part(
            run, label=name, threshold=thresholds[name], quality_path=plan.qualities[run][name]
        )

    def answers(run: Run) -> Part:
        return (
            part(run, questions=run.questions, shards=run.shards, samples=run.samples)
            | {"refusals": study.refusals, "task": plan.runs[run].wording.task}
            | ({"extraction": vars(own)} if (own := study.settings[run.dataset].extraction) else {})
        )

    def column(run: Run, name: str, found: Scores) -> Part:
        return part(run, detector=name, path=found.path, column=found.column)

    def claims(run: Run) -> Part:
        scores = {
            d.name: [plan.scores[run][d.name].path, plan.scores[run][d.name].column]
            for d in study.claim_settings.detectors
        }
        stored = {"shards": run.shards, "signals": {}, "claims": run.claims}
        return part(run, stored=stored, judged=plan.verdicts[run], scores=scores)

    def picks(run: Run) -> Part:
        chosen, path = plan.sample_qualities[run]
        ranked = {d.name: plan.scores[run][d.name] for d in study.detectors if not d.limit}
        able = {name: s for name, s in ranked.items() if scorer_of(s.detector).scores_samples}
        signals = {
            signal: found.stored.signals[signal]
            for found in able.values()
            for signal in scorer_of(found.detector).signals
        }
        scoring = ScoringSpec(
            stored=next(iter(ranked.values())).stored.model_copy(update={"signals": signals}),
            detectors={name: found.detector for name, found in able.items()},
            samples=run.samples,
        )
        labelled = {"label": chosen.name, "threshold": chosen.cut, "quality_path": path}
        return part(run, scoring=scoring.model_dump(), **labelled)

    scores = [(run, d.name, plan.scores[run][d.name]) for run in runs for d in study.detectors]
    costs = [
        part(
            run,
            detector=name,
            sampled=scorer.samples > 0,
            signals={signal: found.stored.signals[signal] for signal in scorer.signals},
        )
        for run, name, found in scores
        for scorer in [scorer_of(found.detector)]
    ]
    records = {run.model: record_of(spec.model) for run, spec in plan.runs.items()}
    models = [
        {"model": m.name, "record": records[m.name], "wrote": not m.answers} for m in study.models
    ]
    specs = {
        "collect_answers": [*map(answers, runs)],
        "collect_scores": [column(*one) for one in scores],
        "collect_labels": [label(run, name) for run in runs for name in plan.qualities[run]],
        "collect_sweeps": [
            label(run, str(study.sweeps.label))
            | column(run, point.detector, point.scores)
            | {"axis": axis, "setting": point.setting}
            for axis, run, point in plan.sweeps
        ],
        "collect_seeds": [
            {
                "seed": one.seed,
                "answers": answers(one.run),
                "scores": [column(one.run, d.name, one.scores[d.name]) for d in study.detectors],
                "labels": [label(one.run, name) for name in plan.qualities[one.run]],
            }
            for one in plan.seeds
        ],
        "collect_nested": [
            column(one.run, name, found) | {"seed": one.seed}
            for one in plan.seeds
            for name, found in one.nested.items()
        ],
        "collect_costs": [costs, models],
        "collect_picks": [*map(picks, plan.sample_qualities)],
        "collect_claims": [*map(claims, plan.claim_runs)],
        "collect_transfer": [
            {"model": run.model, "train": run.dataset, "level": run.level, "path": path}
            for run, path in plan.transfers
        ],
    }
    return {rule: Job(rule, spec, _files(spec), tracked=spec) for rule, spec in specs.items()}
