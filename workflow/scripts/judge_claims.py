from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.pairs import read_pairs
from secondguess.papers.aic.findings import findings_frame
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    metadata = StudyMetadata.model_validate_json(snakemake.params.metadata)
    pairs = read_pairs(metadata, snakemake.input.scores, snakemake.input.labels)
    sweeps, models = map(store.read_frame, (snakemake.input.sweeps, snakemake.input.models))
    store.write_frame(
        snakemake.output.paper_claims, findings_frame(metadata, pairs, sweeps, models)
    )
