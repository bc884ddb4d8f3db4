from secondguess import store
from secondguess.batching import fill_batch
from secondguess.inspection.stage import OwnSignals
from secondguess.job import job
from secondguess.jobspec import SignalBatch

with job(snakemake):
    batch = SignalBatch.model_validate_json(snakemake.params.batch)
    revision = store.read_json(snakemake.input.model)["revision"]
    fill_batch(batch, revision, OwnSignals(revision))
    store.write_json(snakemake.output.receipt, {"shards": [shard.path for shard in batch.shards]})
