from secondguess.claims.stage import split_shard
from secondguess.config.specs import ShardJob
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    spec = ShardJob.model_validate_json(snakemake.params.spec)
    for path, files in spec.shards.items():
        store.write_records(path, split_shard(spec.split, files))
