from secondguess import store
from secondguess.data.builtin import BENCHMARKS, download
from secondguess.job import job

with job(snakemake, online=True):
    name, _, context = snakemake.wildcards.dataset.partition(".")
    questions, revision = download(BENCHMARKS[name], bool(context))
    store.write_records(snakemake.output.questions, questions)
    store.write_json(snakemake.output.record, {"revision": revision})
