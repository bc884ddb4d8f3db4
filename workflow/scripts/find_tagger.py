from secondguess import store
from secondguess.job import job
from secondguess.jobspec import SignalSpec
from secondguess.semantics.keywords import load_tagger, revision_of

with job(snakemake):
    tagger = load_tagger(SignalSpec.model_validate_json(snakemake.params.spec).helper.source)
    store.write_json(snakemake.output.record, {"revision": revision_of(tagger)})
