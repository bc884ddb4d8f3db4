from secondguess.runtime.job import job
from secondguess.storage import store
from secondguess.study import collect

with job(snakemake):
    stats = store.read_frame(snakemake.input.answer_stats)
    costs, models = snakemake.params.parts
    store.write_frame(snakemake.output.costs, collect.costs(costs, stats))
    store.write_frame(snakemake.output.models, collect.models(models))
