from secondguess.config.specs import DownloadSpec
from secondguess.models.toolkit import load_tagger
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    tagger = load_tagger(DownloadSpec.model_validate_json(snakemake.params.spec).model.source)
    store.write_json(snakemake.output.record, {"revision": str(tagger.meta["version"])})
