from secondguess import store
from secondguess.job import job
from secondguess.study import collect

with job(snakemake):
    stats = store.read_frame(snakemake.input.answer_stats)
    store.write_frame(snakemake.output.costs, collect.costs(snakemake.params.parts, stats))
    store.write_frame(snakemake.output.models, collect.models(snakemake.params.models))
