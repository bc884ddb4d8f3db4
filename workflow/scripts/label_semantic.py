from functools import partial

from secondguess import store
from secondguess.job import job
from secondguess.jobspec import ModelSpec
from secondguess.labels.semantic import best_cosines
from secondguess.labels.stage import judge_shards

with job(snakemake):
    from secondguess.models.loading import Embedder

    spec = ModelSpec.model_validate_json(snakemake.params.spec)
    embedder = Embedder(spec, store.read_json(snakemake.input.model)["revision"])
    judge = partial(best_cosines, embed=embedder)
    quality = judge_shards(judge, snakemake.input.questions, snakemake.input.shards)
    store.write_table(snakemake.output.quality, quality)
