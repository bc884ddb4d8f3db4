from secondguess.config.specs import ScoringSpec
from secondguess.detectors.stage import score_stored
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    spec = ScoringSpec.model_validate_json(snakemake.params.spec)
    store.write_table(snakemake.output.scores, score_stored(spec))
