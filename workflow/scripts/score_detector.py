from secondguess import store
from secondguess.detectors.stage import score_shards
from secondguess.job import job
from secondguess.jobspec import DetectorSpec

with job(snakemake):
    spec = DetectorSpec.model_validate_json(snakemake.params.spec)
    scores = score_shards(spec, snakemake.input.shards, dict(snakemake.input.items()))
    store.write_table(snakemake.output.scores, scores)
