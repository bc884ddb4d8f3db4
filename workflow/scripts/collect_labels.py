from secondguess.runtime.job import job
from secondguess.storage import store
from secondguess.study import collect

with job(snakemake):
    stats = store.read_frame(snakemake.input.answer_stats)
    store.write_frame(snakemake.output.labels, collect.labels(snakemake.params.parts, stats))
