from pathlib import Path
from tempfile import TemporaryDirectory

from secondguess.runtime.job import job

with job(snakemake):
    from secondguess.config.variants import VariantsSpec
    from secondguess.detectors.supervised.nested import train_nested
    from secondguess.detectors.supervised.stage import train
    from secondguess.detectors.variants import spelt_out
    from secondguess.storage import store

    spec = VariantsSpec.model_validate_json(snakemake.params.spec)
    work = spelt_out(spec)
    if spec.nested:
        scores = train_nested(work)
    else:
        with TemporaryDirectory() as weights:
            scores, _ = train(work, store.read_json(work.record)["revision"], Path(weights))
    store.write_table(snakemake.output.scores, scores)
