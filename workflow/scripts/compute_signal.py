from secondguess.config.specs import SignalBatch
from secondguess.runtime.job import job
from secondguess.signals.stage import fill_batch
from secondguess.storage import store

with job(snakemake):
    batch = SignalBatch.model_validate_json(snakemake.params.spec)
    fill_batch(batch)
    store.write_json(snakemake.output.receipt, {"shards": [shard.path for shard in batch.shards]})
