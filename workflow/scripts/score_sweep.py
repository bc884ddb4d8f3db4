from secondguess.config.specs import SweepSpec
from secondguess.detectors.stage import score_sweep
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    spec = SweepSpec.model_validate_json(snakemake.params.spec)
    store.write_table(snakemake.output.scores, score_sweep(spec, spec.shards))
