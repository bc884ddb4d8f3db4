from secondguess import store
from secondguess.detectors.stage import score_stored
from secondguess.job import job
from secondguess.jobspec import ScoringSpec

with job(snakemake):
    spec = ScoringSpec.model_validate_json(snakemake.params.spec)
    store.write_table(snakemake.output.scores, score_stored(spec))
