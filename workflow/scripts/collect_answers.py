from secondguess import store
from secondguess.job import job
from secondguess.study import collect

with job(snakemake):
    answers, stats = collect.answers(snakemake.params.parts, snakemake.params.samples)
    store.write_frame(snakemake.output.answers, answers)
    store.write_frame(snakemake.output.answer_stats, stats)
