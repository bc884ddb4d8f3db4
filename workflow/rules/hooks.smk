from importlib.util import find_spec

from snakemake import jobs as snakemake_jobs

from secondguess.doctor.failures import describe_failure, refusal_in
from secondguess.doctor.scheduler import check_scheduler
from secondguess.pipeline import estimate


def retries_of(job):
    """Snakemake has no setting that spares a job its retries, whatever it failed of."""
    if job.log and refusal_in(job.log[0]):
        return 0
    return job.rule.restart_times


snakemake_jobs.Job.restart_times = property(retries_of)


def due_files():
    outputs = {str(file) for job in workflow.dag.needrun_jobs() for file in job.output}
    writes = (path for output in outputs if output in plan.jobs for path in plan.jobs[output].writes)
    return outputs | {path for path in writes if not Path(path).exists()}


def require_an_environment(due):
    needs_torch = not due.isdisjoint(DEMANDS)
    if needs_torch and not workflow.deployment_settings.deployment_method and not find_spec("torch"):
        raise WorkflowError(
            "The models have no environment to run in. Either put `conda` on the PATH and use "
            "`--profile slurm` or `--sdm conda`, or run `make install` and use .venv/bin/snakemake."
        )


def check_before_starting(due):
    """Run the quick checks of `secondguess doctor`. Each download then checks its architecture."""
    from secondguess.doctor.downloads import check_downloads

    findings, sizes = check_downloads(plan, due.__contains__)
    jobs = [
        (demand, plan.parameters_of(demand.model, sizes))
        for output, demand in DEMANDS.items()
        if output in due
    ]
    if SITE and known_nodes():
        findings += check_scheduler(SITE, known_nodes(), jobs)
    for finding in findings:
        if finding.is_fault:
            print(finding, file=sys.stderr, flush=True)
    if any(finding.level == "fatal" for finding in findings):
        raise WorkflowError("No job was started. Mend the problem above, and run the same command.")


def remove_other_studies_files():
    """Remove what an earlier study of this name wrote, and this one does not. Users' files stay."""
    given, waiting = set(), [*rules.all.input]
    makers = {str(file): maker for maker in workflow.rules for file in maker.output}
    for file in waiting:
        if (maker := makers.get(str(file))) and str(file) not in given:
            given.update(map(str, maker.output))
            waiting += maker.input
    known = {file for file in makers if file.startswith(f"{RESULTS}/")}
    known |= {f"{FIGURES}/{name}.tex" for name in TABLE_TYPES}
    known |= {f"{FIGURES}/{name}.{suffix}" for name in FIGURE_TYPES for suffix in ("pdf", "png")}
    for file in known - given:
        Path(file).unlink(missing_ok=True)


def start_run():
    # One model's failure leaves the others running. With one model, every shard would fail alike.
    workflow.scheduler.keepgoing |= len(study.models) > 1
    for log in (log for job in workflow.dag.needrun_jobs() for log in job.log):
        Path(log).unlink(missing_ok=True)  # or an earlier run's refusal would count for this one
    due = due_files()
    require_an_environment(due)
    found = estimate.estimate(plan, due.__contains__, HAS_GPU)
    if found.jobs or not due.isdisjoint(DEMANDS):
        check_before_starting(due)
    remove_other_studies_files()
    if found.jobs:
        print(estimate.described(found, workflow.cores or 1), file=sys.stderr, flush=True)


def print_failure():
    logs = [str(job.log[0]) for job in workflow.scheduler.failed if job.log]
    if logs:
        print(f"\n{describe_failure(plan, logs, due_files().__contains__)}\n", file=sys.stderr)


def print_summary():
    table = Path(FIGURES, f"{metadata.main_table}.txt")
    if table.exists():
        print(f"\n{table.read_text(encoding='utf-8')}")
        # A clone has the committed studies' tables, but not their pages.
        if Path(RESULTS, "report.html").exists():
            print(f"Report:             {RESULTS}/report.html")
        print(f"Numbers:            {RESULTS}/")
        print(f"Tables and figures: {FIGURES}/", flush=True)
