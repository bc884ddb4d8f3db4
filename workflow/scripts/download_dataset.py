from secondguess.config.specs import SelectionSpec
from secondguess.data.builtin import BENCHMARKS, WITH_ANSWERS
from secondguess.data.hub import download_benchmark, download_claim_set, download_dataset
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake, online=True):
    spec = SelectionSpec.model_validate_json(snakemake.params.spec)
    if spec.hub:
        questions, record = download_dataset(spec.hub, spec.layout, spec.rows)
    elif spec.layout.claim_set:
        questions, record = download_claim_set(WITH_ANSWERS[spec.layout.claim_set])
    else:
        benchmark, layout = BENCHMARKS[spec.builtin], spec.layout
        questions, record = download_benchmark(benchmark, layout.context, layout.row)
    store.write_records(snakemake.output.questions, questions)
    store.write_json(snakemake.output.record, record)
