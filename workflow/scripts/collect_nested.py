from secondguess.runtime.job import job
from secondguess.storage import store
from secondguess.study import collect

with job(snakemake):
    store.write_frame(snakemake.output.nested, collect.nested(snakemake.params.parts))
