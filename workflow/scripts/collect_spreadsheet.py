from secondguess.runtime.job import job
from secondguess.storage import store
from secondguess.study import collect

with job(snakemake):
    frames = {name: store.read_frame(path) for name, path in snakemake.input.items()}
    store.write_text(snakemake.output.sheet, collect.spreadsheet(**frames))
