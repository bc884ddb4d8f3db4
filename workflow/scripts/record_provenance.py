from secondguess import store
from secondguess.job import job
from secondguess.planning.plan import Plan
from secondguess.study.provenance import provenance

with job(snakemake):
    params = snakemake.params
    record = provenance(Plan(snakemake.config), params.stages, params.checkout, params.launcher)
    store.write_json(snakemake.output.provenance, record)
