from secondguess.config.variants import VariantsSpec
from secondguess.detectors.stage import score_stored
from secondguess.detectors.variants import spelt_out
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    spec = spelt_out(VariantsSpec.model_validate_json(snakemake.params.spec))
    store.write_table(snakemake.output.scores, score_stored(spec))
