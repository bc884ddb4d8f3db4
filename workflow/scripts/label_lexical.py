from secondguess import store
from secondguess.job import job
from secondguess.labels.lexical import LEXICAL
from secondguess.labels.stage import as_given, judge_shards, one_by_one

with job(snakemake):
    name = snakemake.wildcards.labeller
    judge = as_given if name == "given" else one_by_one(LEXICAL[name])
    quality = judge_shards(judge, snakemake.input.questions, snakemake.input.shards)
    store.write_table(snakemake.output.quality, quality)
