from secondguess import store
from secondguess.claims.stage import split_shard
from secondguess.job import job
from secondguess.jobspec import SplitSpec

with job(snakemake):
    spec = SplitSpec.model_validate_json(snakemake.params.spec)
    store.write_records(snakemake.output.shard, split_shard(spec, dict(snakemake.input.items())))
