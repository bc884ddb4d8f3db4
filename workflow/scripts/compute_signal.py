from secondguess import store
from secondguess.batching import fill_batch
from secondguess.job import job
from secondguess.jobspec import SignalBatch
from secondguess.semantics.stage import HelperSignals

with job(snakemake):
    batch = SignalBatch.model_validate_json(snakemake.params.batch)
    revision = store.read_json(snakemake.input.model)["revision"]
    generator_revision = store.read_json(snakemake.input.generator)["revision"]
    fill_batch(batch, revision, HelperSignals(revision, generator_revision))
    store.write_json(snakemake.output.receipt, {"shards": [shard.path for shard in batch.shards]})
