"""Say why a run's jobs failed, and what is therefore missing."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from secondguess.doctor.findings import Finding
from secondguess.pipeline.plan import Plan
from secondguess.pipeline.work import WORK
from secondguess.runtime.logs import crash_in, refusal_in

_MOST_REASONS = 5  # Each shard's may name another question, or another of SLURM's jobs.


def _reason(log: str, cause: str, shown: Iterable[Finding]) -> str:
    if refusal := refusal_in(log):
        told = (f"See the problem with {f.subject} above." for f in shown if f.text == refusal)
        return next(told, refusal)
    if crash := crash_in(log):
        return f"Unexpected error: {crash}"
    return cause.strip() or (
        "A job crashed, was cancelled or ran out of time or memory. Its log, or SLURM's under "
        ".snakemake/slurm_logs/, says which."
    )


def describe_failure(
    plan: Plan,
    causes: Mapping[str, str],
    is_due: Callable[[str], bool],
    shown: Iterable[Finding] = (),
) -> str:
    """`causes` has each failed job's log, with anything else that is known of its end.

    `is_due` tells the files that were not made. What `shown` has said is not repeated.
    """
    missing: dict[str, dict[str, None]] = {}
    for run, scores in plan.scores.items():
        files = [*run.shards, *(found.path for found in scores.values())]
        files += plan.qualities.get(run, {}).values()
        if any(map(is_due, files)):
            missing.setdefault(run.model, {})[run.dataset] = None
    finished = [model.name for model in plan.study.models if model.name not in missing]

    reasons: dict[str, list[str]] = {}
    for log, cause in sorted(causes.items()):
        reasons.setdefault(_reason(log, cause, shown), []).append(log)

    lines = ["The study is not finished."]
    lines += [f"Missing: {model} on {', '.join(names)}." for model, names in missing.items()]
    if finished:
        lines.append(f"Finished: {', '.join(finished)}.")
    for reason, own in [*reasons.items()][:_MOST_REASONS]:
        count = f"{len(own)} jobs failed. One's log" if own[1:] else "1 job failed. Its log"
        lines += ["", reason, f"{count} is {own[0]}"] if Path(own[0]).exists() else ["", reason]
    if more := sum(map(len, [*reasons.values()][_MOST_REASONS:])):
        lines += ["", f"{more} more failed. Their logs are under {WORK}/logs/."]
    advice = "Finished work is kept. Mend that, and run the same command again."
    if finished and missing:
        advice += " For tables of the finished models now, take the others out of the study."
    return "\n".join([*lines, "", advice])
