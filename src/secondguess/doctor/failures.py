"""Say why a run's jobs failed, and what is therefore missing."""

from collections.abc import Callable, Iterable
from pathlib import Path

from secondguess.pipeline.plan import Plan
from secondguess.runtime.job import ERROR_MARK


def refusal_in(log: str) -> str | None:
    """Return the message with which a job stopped itself. Trying it again would change nothing."""
    if not Path(log).is_file():
        return None
    _, mark, message = (
        Path(log).read_text(encoding="utf-8", errors="replace").rpartition(ERROR_MARK)
    )
    return message.strip() if mark else None


def describe_failure(plan: Plan, logs: Iterable[str], is_due: Callable[[str], bool]) -> str:
    """`logs` are those of the failed jobs, and `is_due` tells the files that were not made."""
    missing: dict[str, dict[str, None]] = {}
    for run, scores in plan.scores.items():
        files = [*run.shards, *(found.path for found in scores.values())]
        files += plan.qualities.get(run, {}).values()
        if any(map(is_due, files)):
            missing.setdefault(run.model, {})[run.dataset] = None
    finished = [model.name for model in plan.study.models if model.name not in missing]

    reasons: dict[str, list[str]] = {}
    for log in sorted(logs):
        reason = refusal_in(log) or (
            "A job crashed, was cancelled or ran out of time or memory. Its log, or SLURM's under "
            ".snakemake/slurm_logs/, says which."
        )
        reasons.setdefault(reason, []).append(log)

    lines = ["The study is not finished."]
    lines += [f"Missing: {model} on {', '.join(names)}." for model, names in missing.items()]
    if finished:
        lines.append(f"Finished: {', '.join(finished)}.")
    for reason, own in reasons.items():
        lines += ["", f"{len(own)} job(s) failed. See {own[0]}", reason]
    advice = "Finished work is kept. Mend that, and run the same command again."
    if finished and missing:
        advice += " For tables of the finished models now, take the others out of the study."
    return "\n".join([*lines, "", advice])
