from secondguess import store
from secondguess.inspection.stage import inspection_shard
from secondguess.job import job
from secondguess.jobspec import SignalSpec
from secondguess.shards import read_first

with job(snakemake):
    spec = SignalSpec.model_validate_json(snakemake.params.spec)
    generations = read_first(
        snakemake.input.shard, spec.samples, snakemake.wildcards.rows, snakemake.input.claims
    )
    revision = store.read_json(snakemake.input.model)["revision"]
    inspection_shard(snakemake.output.shard, generations, spec, revision)
