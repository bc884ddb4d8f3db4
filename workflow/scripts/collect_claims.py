from secondguess.runtime.job import job
from secondguess.storage import store
from secondguess.study import claims

with job(snakemake):
    plain, texts = claims.claims(snakemake.params.parts)
    store.write_frame(snakemake.output.claims, plain)
    store.write_frame(snakemake.output.texts, texts)
    store.write_text(snakemake.output.sheet, claims.spreadsheet(texts))
