from secondguess import store
from secondguess.job import job
from secondguess.jobspec import LabelSpec
from secondguess.labels.stage import judge_shards
from secondguess.shards import write_verdict

with job(snakemake):
    from secondguess.judging.loading import load_judge

    spec = LabelSpec.model_validate_json(snakemake.params.spec)
    judge = load_judge(spec, store.read_json(snakemake.input.model)["revision"])
    quality = judge_shards(judge, snakemake.input.questions, snakemake.input.shards)
    write_verdict(snakemake.output.quality, is_wrong=False)
    store.write_table(snakemake.output.quality, quality)
