from secondguess.config.specs import SlicingSpec
from secondguess.data.selection import write_slices
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    spec = SlicingSpec.model_validate_json(snakemake.params.spec)
    write_slices(spec)
    store.write_json(snakemake.output.receipt, {"shards": [*spec.shards]})
