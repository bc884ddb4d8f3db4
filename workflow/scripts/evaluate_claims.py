from secondguess import store
from secondguess.evaluation.claims import claim_metrics_frame, claim_thresholds_frame
from secondguess.job import job
from secondguess.outline import Outline

with job(snakemake):
    outline = Outline.model_validate_json(snakemake.params.outline)
    claims = store.read_frame(snakemake.input.claims)
    metrics = claim_metrics_frame(outline, claims)
    store.write_frame(snakemake.output.metrics, metrics)
    store.write_frame(snakemake.output.thresholds, claim_thresholds_frame(outline, claims, metrics))
