from secondguess import store
from secondguess.job import job
from secondguess.jobspec import ModelSpec
from secondguess.models.hub import download

with job(snakemake, online=True):
    record = download(ModelSpec.model_validate_json(snakemake.params.spec))
    store.write_json(snakemake.output.record, record)
