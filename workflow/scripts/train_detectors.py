from pathlib import Path

from secondguess.runtime.job import job

with job(snakemake):
    from secondguess.config.specs import TrainingSpec
    from secondguess.detectors.supervised.stage import train
    from secondguess.storage import store

    spec = TrainingSpec.model_validate_json(snakemake.params.spec)
    revision = store.read_json(spec.record)["revision"]
    scores, transfer = train(spec, revision, Path(snakemake.output.folder))
    store.write_table(snakemake.output.scores, scores)
    store.write_table(snakemake.output.transfer, transfer)
