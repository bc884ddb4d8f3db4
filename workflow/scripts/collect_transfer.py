from secondguess.runtime.job import job
from secondguess.storage import store
from secondguess.study import claims

with job(snakemake):
    path = snakemake.input.get("claims")
    found = claims.transfer(snakemake.params.parts, store.read_frame(path) if path else None)
    store.write_frame(snakemake.output.transfer, found)
