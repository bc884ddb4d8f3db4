from secondguess import store
from secondguess.job import job
from secondguess.jobspec import SignalSpec
from secondguess.semantics.stage import signal_shard
from secondguess.shards import read_generations

with job(snakemake):
    spec = SignalSpec.model_validate_json(snakemake.params.spec)
    signal_shard(
        snakemake.output.shard,
        list(read_generations([snakemake.input.shard], spec.samples)),
        spec,
        store.read_json(snakemake.input.model)["revision"],
        store.read_json(snakemake.input.generator)["revision"],
    )
