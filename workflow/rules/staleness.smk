from secondguess.labels.registry import LABELLERS
from secondguess.pipeline import staleness
from secondguess.pipeline.parts import collecting_jobs
from secondguess.pipeline.plan import Job
from secondguess.report.registry import FIGURES as FIGURE_TYPES
from secondguess.report.registry import TABLES as TABLE_TYPES
from secondguess.storage import store
from secondguess.storage.fingerprints import files_fingerprint
from secondguess.tasks.registry import TASKS

# A job of the shared work goes by its output, and one that writes a study's own files by its rule.
JOBS = {**plan.jobs, **collecting_jobs(plan)}
SIGNATURES = staleness.Signatures(
    JOBS, lambda rule: Path(workflow.basedir, "workflow/rules", workflow.get_rule(rule).script)
)
# This file is new in every run, so Snakemake runs each job that has it as an input.
OUTDATED = f".snakemake/{study.name}.outdated"
RECEIPTS = {}
if workflow.is_main_process:  # A submitted job has its inputs, and must touch nothing of others'.
    with stopping_on_error():
        store.write_text(OUTDATED, uuid.uuid4().hex)
    RECEIPTS = staleness.awaited_receipts(plan.jobs)


def add_study_job(rule, *settings, inputs=(), modules=()):
    JOBS[rule] = Job(rule, None, tuple(inputs), tracked=settings, modules=tuple(modules))


# Registries import their modules by name, which no import statement shows.
RENDERING = {entry.build.__module__ for entry in [*TABLE_TYPES.values(), *FIGURE_TYPES.values()]}
NAMES = [repr(task) for task in TASKS.values()] + [(x.title, x.measure) for x in LABELLERS.values()]
for name in (
    *("compute_auroc", "compute_correlations", "find_thresholds", "evaluate_sweeps"),
    *("judge_claims", "evaluate_claims", "evaluate_picks"),
):
    add_study_job(name, metadata.model_dump(), NAMES)
for name in ("compare_published", "evaluate_transfer"):
    add_study_job(name, metadata.model_dump(), files_fingerprint(Path(PUBLISHED).glob("*.csv")))
for name in ("render_tables", "render_figure", "render_paper", "render_report"):
    add_study_job(name, metadata.model_dump(), NAMES, modules=RENDERING)
add_study_job("collect_spreadsheet")
DERIVED = [output for output, job in plan.jobs.items() if job.tracked is not None]
add_study_job("record_provenance", study.as_config(), study.fingerprints, DERIVED, inputs=DERIVED)


def signature_file(name):
    """A study's signatures lie with its results, which may outlive the shared work."""
    if name in plan.jobs:
        return Path(WORK, "signatures", Path(name).relative_to(WORK)).with_suffix(".txt")
    return Path(RESULTS, ".signatures", f"{name}.txt")


def inputs_of(pattern):
    """Return the input function of a rule, from its first output or from its name."""

    def inputs(wildcards):
        job = JOBS[name := pattern.format(**wildcards)]
        files = staleness.inputs_of(name, job, RECEIPTS)
        if job.tracked is None:
            return ancient(files) if files else []
        files = [ancient(file) if file in plan.downloads else file for file in files]
        # Work that was deleted is made again only if a result that is not current needs it.
        may_exist = workflow.is_main_process and (name not in plan.jobs or Path(name).exists())
        if may_exist and not SIGNATURES.is_current(name, signature_file(name)):
            files.append(OUTDATED)
        return files

    return inputs


def spec_of(pattern):
    """Snakemake does not track a function of `threads`, whatever its rerun triggers are."""

    def spec(wildcards, threads):
        found = JOBS[pattern.format(**wildcards)].spec
        return found if isinstance(found, list) else found.model_dump_json()

    return spec


def signature_of(pattern):
    """Return the parameter that tells a job what to sign its outputs with, and where."""

    def signature(wildcards, threads):
        name = pattern.format(**wildcards)
        return [str(signature_file(name)), SIGNATURES.of(name)]

    return signature
