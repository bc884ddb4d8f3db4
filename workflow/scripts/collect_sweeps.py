from secondguess import store
from secondguess.job import job
from secondguess.study import collect

with job(snakemake):
    store.write_frame(snakemake.output.sweeps, collect.sweeps(snakemake.params.parts))
