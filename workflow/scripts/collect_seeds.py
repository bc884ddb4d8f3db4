from secondguess.runtime.job import job
from secondguess.storage import store
from secondguess.study import collect

with job(snakemake):
    scores, labels = collect.seeds(snakemake.params.parts)
    store.write_frame(snakemake.output.scores, scores)
    store.write_frame(snakemake.output.labels, labels)
