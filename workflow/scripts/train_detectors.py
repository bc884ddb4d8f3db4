from pathlib import Path

from secondguess.job import job

with job(snakemake):
    from secondguess import store
    from secondguess.jobspec import TrainingSpec
    from secondguess.training.stage import train

    spec = TrainingSpec.model_validate_json(snakemake.params.spec)
    revision = store.read_json(snakemake.input.model)["revision"]
    scores, transfer = train(spec, revision, Path(snakemake.output.folder))
    store.write_table(snakemake.output.scores, scores)
    store.write_table(snakemake.output.transfer, transfer)
