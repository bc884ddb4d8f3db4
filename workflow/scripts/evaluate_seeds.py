from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.means import seed_metrics_frame
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    metadata = StudyMetadata.model_validate_json(snakemake.params.metadata)
    scores, labels = map(store.read_frame, (snakemake.input.scores, snakemake.input.labels))
    store.write_frame(snakemake.output.metrics, seed_metrics_frame(metadata, scores, labels))
