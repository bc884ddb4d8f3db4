from snakemake.utils import min_version

min_version("9.27")

# A study given with --configfile is complete in itself, so the default must not be merged in.
if not workflow.overwrite_configfiles:

    configfile: f"{workflow.basedir}/config/config.yaml"


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/generation.smk"
include: "workflow/rules/semantics.smk"
include: "workflow/rules/detectors.smk"
include: "workflow/rules/labels.smk"


rule all:
    input:
        [plan.scores_of(r, d) for r in plan.main for d in study.detectors],
        [plan.quality_of(r, d) for r in plan.runs.values() for d in study.labels],
    default_target: True
