from snakemake.utils import min_version

min_version("9.27")

# A study given with --configfile is complete in itself, so the default must not be merged in.
if not workflow.overwrite_configfiles:

    configfile: f"{workflow.basedir}/config/config.yaml"


include: "workflow/rules/common.smk"
include: "workflow/rules/staleness.smk"
include: "workflow/rules/resources.smk"
include: "workflow/rules/hooks.smk"
include: "workflow/rules/doctor.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/generation.smk"
include: "workflow/rules/signals.smk"
include: "workflow/rules/detectors.smk"
include: "workflow/rules/labels.smk"
include: "workflow/rules/claims.smk"
include: "workflow/rules/training.smk"
include: "workflow/rules/results.smk"
include: "workflow/rules/evaluation.smk"
include: "workflow/rules/picking.smk"
include: "workflow/rules/seeds.smk"
include: "workflow/rules/report.smk"


report: "workflow/report/workflow.rst"


rule all:
    input:
        rules.collect_spreadsheet.output.sheet if plan.answer_runs else [],
        rules.render_paper.output.paper,
        rules.render_report.output.page,
    default_target: True
    localrule: True


rule download:
    """Only what needs the network. `all` includes it."""
    input:
        [output for output, job in plan.jobs.items() if job.rule.startswith("download_")],
    localrule: True


onstart:
    start_run(log)


onerror:
    print_failure()


onsuccess:
    if not watch.current:  # which shows them itself, also when there was nothing to do
        print_results()
