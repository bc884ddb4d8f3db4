from secondguess import store
from secondguess.detectors.stage import score_sweep
from secondguess.job import job
from secondguess.jobspec import SweepSpec

with job(snakemake):
    spec = SweepSpec.model_validate_json(snakemake.params.spec)
    store.write_table(snakemake.output.scores, score_sweep(spec, snakemake.input.shards))
