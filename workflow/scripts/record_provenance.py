from secondguess import store
from secondguess.job import job
from secondguess.planning.plan import Plan
from secondguess.study.provenance import provenance

with job(snakemake):
    record = provenance(Plan(snakemake.config), snakemake.params.stages, snakemake.params.checkout)
    store.write_json(snakemake.output.provenance, record)
