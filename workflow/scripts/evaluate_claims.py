from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.claims import claim_metrics_frame, claim_thresholds_frame
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    metadata = StudyMetadata.model_validate_json(snakemake.params.metadata)
    claims = store.read_frame(snakemake.input.claims)
    metrics = claim_metrics_frame(metadata, claims)
    store.write_frame(snakemake.output.metrics, metrics)
    store.write_frame(
        snakemake.output.thresholds, claim_thresholds_frame(metadata, claims, metrics)
    )
