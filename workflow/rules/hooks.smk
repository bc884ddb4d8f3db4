from importlib.util import find_spec

from snakemake import jobs as snakemake_jobs

from secondguess.doctor.failures import describe_failure
from secondguess.doctor.scheduler import check_scheduler
from secondguess.pipeline import estimate, tables_only
from secondguess.pipeline.requests import requests_text
from secondguess.report.declared_files import TEXT_FILE, declared_files
from secondguess.runtime.logs import crash_in, exception_in, refusal_in, text_of
from secondguess.terminal.summary import plan_text, results_text
from secondguess.terminal.text import width_of, write
from secondguess.terminal.tracker import Step

FOLDER = Path.cwd()  # after --directory, Snakemake leaves it before the results are printed
PROBLEMS = []


def retries_of(job):
    """Snakemake has no setting that spares a job its retries, whatever it failed of."""
    if job.log and refusal_in(job.log[0]):
        return 0
    return job.rule.restart_times


snakemake_jobs.Job.restart_times = property(retries_of)


def opening_text():
    requests = requests_text(plan, lambda shard: not Path(shard).exists())
    return f"{plan_text(study)}\n{requests}".rstrip()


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
    jobs = [plan.sized(demand, sizes) for output, demand in DEMANDS.items() if output in due]
    if SITE and known_nodes():
        findings += check_scheduler(SITE, known_nodes(), jobs)
    PROBLEMS.extend(finding for finding in findings if finding.is_fault)
    for finding in PROBLEMS:
        watch.say(str(finding))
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
    known |= {*map(str, declared_files(Path(FIGURES)))}
    for file in known - given:
        Path(file).unlink(missing_ok=True)


def step_of(job):
    output = str(job.output[0])
    writes = plan.jobs[output].writes if output in plan.jobs else ()
    seconds = estimate.job_seconds(plan, output, HAS_GPU, workflow.cores or 1)
    shards = tuple(path for path in writes if not Path(path).exists())
    return Step(job.rule.name, str(job.log[0]), seconds, shards)


def start_run(run_logs):
    # One model's failure leaves the others running. With one model, every shard would fail alike.
    workflow.scheduler.keepgoing |= len(study.models) > 1
    for log in (log for job in workflow.dag.needrun_jobs() for log in job.log):
        Path(log).unlink(missing_ok=True)  # or an earlier run's refusal would count for this one
    watch.say(watch.current.plan if watch.current else opening_text())
    due = due_files()
    if tables_only.tables_only() and not due.isdisjoint(plan.jobs):
        raise WorkflowError(f"{tables_only.VARIABLE} is for `secondguess rebuild` alone. Unset it.")
    require_an_environment(due)
    require_plugin_imports(due)
    found = estimate.estimate(plan, due.__contains__, HAS_GPU)
    if found.jobs or not due.isdisjoint(DEMANDS):
        check_before_starting(due)
    remove_other_studies_files()
    if found.jobs:
        line = estimate.described(found, workflow.cores or 1)
        watch.say(line.replace(" ", "   ", 1))  # in the column of the plan
    if watch.current and watch.current.is_alone and run_logs:
        jobs = (job for job in workflow.dag.needrun_jobs() if job.log and job.output)
        watch.current.begin(map(step_of, jobs), run_logs[0])


def print_failure():
    causes = {str(job.log[0]): "" for job in workflow.scheduler.failed if job.log}
    if run := watch.current:
        # A job that has no log may have failed on an import, which only the run's log shows.
        crash = exception_in(text_of(run.log))
        for log in causes:
            early = f"Unexpected error: {crash}" if crash and not Path(log).exists() else ""
            causes[log] = run.causes.get(log) or early
        if run.is_stopped:  # Those that it interrupted have not failed.
            causes = {log: "" for log in causes if refusal_in(log) or crash_in(log)}
    if causes:
        in_sight = PROBLEMS if run and run.is_alone else []
        failure = describe_failure(plan, causes, due_files().__contains__, in_sight)
        if run:
            run.failure = failure
        else:
            watch.say(f"\n{failure}\n")


def print_results():
    # Only what the targets include is known to be current.
    current = {job.rule.name for job in workflow.dag.jobs}
    if "render_tables" not in current:
        return
    places = {"Numbers": f"{RESULTS}/", "Tables and figures": f"{FIGURES}/"}
    if "render_report" in current:
        places["Report"] = f"{RESULTS}/report.html"
    if Path.cwd() != FOLDER:
        places = {title: str(FOLDER / place) for title, place in places.items()}
    table = TEXT_FILE if study.tables else f"{metadata.main_table}.txt"
    files = (FOLDER / FIGURES / name for name in ("verdict.txt", table))
    layout = FOLDER / FIGURES / "layout.txt"
    write(sys.stdout, f"\n{results_text(*files, places, width_of(sys.stdout), layout)}")


if watch.current:
    watch.current.plan, watch.current.show_results = opening_text(), print_results
