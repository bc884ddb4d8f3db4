from functools import partial

from secondguess import store
from secondguess.job import job
from secondguess.labels.lexical import rouge_l
from secondguess.labels.stage import judge_shards

with job(snakemake):
    quality = judge_shards(partial(map, rouge_l), snakemake.input.questions, snakemake.input.shards)
    store.write_table(snakemake.output.quality, quality)
