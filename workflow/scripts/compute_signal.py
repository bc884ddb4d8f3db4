from secondguess import store
from secondguess.job import job
from secondguess.jobspec import SignalSpec
from secondguess.semantics.stage import signal_shard
from secondguess.shards import read_first

with job(snakemake):
    spec = SignalSpec.model_validate_json(snakemake.params.spec)
    signal_shard(
        snakemake.output.shard,
        read_first(
            snakemake.input.shard, spec.samples, snakemake.wildcards.rows, snakemake.input.claims
        ),
        spec,
        store.read_json(snakemake.input.model)["revision"],
        store.read_json(snakemake.input.generator)["revision"],
    )
