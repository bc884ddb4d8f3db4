"""Plan a study: which runs it needs, and the jobs that score them."""

from typing import Any

from secondguess.config.resolved import ResolvedStudy
from secondguess.pipeline import corrections
from secondguess.pipeline.experiments import baselines_of
from secondguess.pipeline.model_jobs import CurrentKey
from secondguess.pipeline.plan import Plan
from secondguess.pipeline.repeated_jobs import RepeatedJobs
from secondguess.pipeline.resolve import resolve


def plan_study(config: Any) -> Plan:
    """Resolve a config and plan it, without the stored work that an earlier release got wrong."""
    return build_plan(resolve(config), corrections.current_key)


def build_plan(study: ResolvedStudy, current_key: CurrentKey) -> Plan:
    """The plan follows from the arguments alone."""
    baselines_of(study)  # A wrong name must stop the study before any job starts.
    planner = RepeatedJobs(study, current_key)
    scores = {run: planner.add_study_scores(run) for run in planner.scored}
    sweeps = [*planner.add_sweeps()]
    seeds = planner.add_seeds(scores)
    planner.add_signal_batches()
    planner.add_prompt_checks(scores)
    return Plan(
        study,
        planner.jobs,
        planner.downloads,
        {run: spec for run, spec in planner.runs.items() if run not in planner.recounted},
        scores,
        planner.qualities,
        planner.verdicts,
        planner.signals,
        sweeps,
        planner.transfers,
        planner.sample_qualities,
        seeds,
    )
