from secondguess import store
from secondguess.job import job
from secondguess.jobspec import LabelSpec
from secondguess.labels.stage import judge_shards

with job(snakemake):
    from secondguess.judging.loading import load_judge

    spec = LabelSpec.model_validate_json(snakemake.params.spec)
    judge = load_judge(spec, store.read_json(snakemake.input.model)["revision"])
    quality = judge_shards(judge, snakemake.input.questions, snakemake.input.shards)
    store.write_table(snakemake.output.quality, quality)
