from secondguess.runtime.job import job
from secondguess.storage import store
from secondguess.study import collect

with job(snakemake):
    answers, stats = collect.answers(snakemake.params.parts)
    store.write_frame(snakemake.output.answers, answers)
    store.write_frame(snakemake.output.answer_stats, stats)
