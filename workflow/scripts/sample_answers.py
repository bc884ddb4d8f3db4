from pathlib import Path

from secondguess.backends.stage import sample_shards
from secondguess.claims.stage import requests_of
from secondguess.config.specs import ShardJob
from secondguess.pipeline.preflight import check_prompts
from secondguess.records import Question
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    spec = ShardJob.model_validate_json(snakemake.params.spec)
    receipt = snakemake.output.get("receipt")
    shards = (
        (
            path,
            requests_of(spec.consult, files)
            if spec.consult
            else [*store.read_records(Question, [files["questions"]])],
        )
        for path, files in spec.shards.items()
        if not Path(path).exists()
    )
    revision = store.read_json(spec.record)["revision"]
    sample_shards(shards, spec.generation, revision, lambda: check_prompts(spec.checks))
    if receipt:
        store.write_json(receipt, {"shards": [*spec.shards]})
