from secondguess import store
from secondguess.generation.stage import sample_shard
from secondguess.job import job
from secondguess.jobspec import GenerationSpec, PromptCheck
from secondguess.preflight import check_prompts
from secondguess.records import Question

with job(snakemake):
    sample_shard(
        snakemake.output.shard,
        list(store.read_records(Question, [snakemake.input.questions])),
        GenerationSpec.model_validate_json(snakemake.params.spec),
        store.read_json(snakemake.input.model)["revision"],
        lambda: check_prompts([*map(PromptCheck.model_validate_json, snakemake.params.checks)]),
    )
