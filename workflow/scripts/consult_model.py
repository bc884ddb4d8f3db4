from secondguess import store
from secondguess.claims.stage import requests_of
from secondguess.generation.stage import sample_shard
from secondguess.job import job
from secondguess.jobspec import ConsultSpec

with job(snakemake):
    spec = ConsultSpec.model_validate_json(snakemake.params.spec)
    requests = requests_of(spec, dict(snakemake.input.items()))
    revision = store.read_json(snakemake.input.model)["revision"]
    sample_shard(snakemake.output.shard, requests, spec.generation, revision)
