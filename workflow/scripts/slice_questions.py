from secondguess import store
from secondguess.data.selection import local_questions, select
from secondguess.job import job
from secondguess.jobspec import SelectionSpec
from secondguess.records import Question

with job(snakemake):
    spec = SelectionSpec.model_validate_json(snakemake.params.spec)
    downloaded = list(store.read_records(Question, snakemake.input))
    questions = local_questions(spec) if spec.path else select(spec, downloaded)
    start, stop = map(int, snakemake.wildcards.rows.split("-"))
    store.write_records(snakemake.output.questions, questions[start:stop])
