from secondguess import store
from secondguess.data.builtin import BENCHMARKS, download
from secondguess.job import job

with job(snakemake, online=True):
    questions, revision = download(BENCHMARKS[snakemake.wildcards.dataset])
    store.write_records(snakemake.output.questions, questions)
    store.write_json(snakemake.output.record, {"revision": revision})
