from secondguess.job import job
from secondguess.jobspec import SignalShard
from secondguess.semantics.keywords import keyword_shard
from secondguess.shards import read_first

with job(snakemake):
    shard = SignalShard.model_validate_json(snakemake.params.shard)
    generations = read_first(shard.answers, shard.spec.samples, shard.count)
    keyword_shard(snakemake.output.shard, generations, shard.spec.helper.source)
