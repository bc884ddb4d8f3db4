from secondguess import store
from secondguess.job import job
from secondguess.labels.lexical import LEXICAL
from secondguess.labels.stage import judge_shards, one_by_one

with job(snakemake):
    judge = one_by_one(LEXICAL[snakemake.wildcards.labeller])
    quality = judge_shards(judge, snakemake.input.questions, snakemake.input.shards)
    store.write_table(snakemake.output.quality, quality)
