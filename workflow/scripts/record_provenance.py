from secondguess.errors import UserError
from secondguess.pipeline.planner import plan_study
from secondguess.runtime.job import job
from secondguess.storage import store
from secondguess.study.provenance import outputs_by_stage, provenance

with job(snakemake):
    params, plan = snakemake.params, plan_study(snakemake.config)
    if params.questions != sorted({questions.key for questions in plan.study.slices.values()}):
        raise UserError(
            "A file of questions has changed since this run began. Run "
            " the same command again, and the new text is used. Finished work is kept."
        )
    stages = outputs_by_stage(plan) | params.stages
    store.write_json(
        snakemake.output.provenance, provenance(plan, stages, params.checkout, params.launcher)
    )
