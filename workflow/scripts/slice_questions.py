from secondguess import store
from secondguess.data.selection import questions_of
from secondguess.job import job
from secondguess.jobspec import SelectionSpec

with job(snakemake):
    spec = SelectionSpec.model_validate_json(snakemake.params.spec)
    questions = questions_of(spec, snakemake.input.downloaded)
    start, stop = map(int, snakemake.wildcards.rows.split("-"))
    store.write_records(snakemake.output.questions, questions[start:stop])
