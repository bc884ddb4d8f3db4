from secondguess.job import job
from secondguess.jobspec import SignalSpec
from secondguess.semantics.keywords import keyword_shard
from secondguess.shards import read_first

with job(snakemake):
    spec = SignalSpec.model_validate_json(snakemake.params.spec)
    generations = read_first(snakemake.input.shard, spec.samples, snakemake.wildcards.rows)
    keyword_shard(snakemake.output.shard, generations, spec.helper.source)
