from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.pairs import read_pairs
from secondguess.evaluation.sweeps import sweep_metrics_frame
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    metadata = StudyMetadata.model_validate_json(snakemake.params.metadata)
    pairs = read_pairs(metadata, snakemake.input.scores, snakemake.input.labels)
    sweeps = store.read_frame(snakemake.input.sweeps)
    store.write_frame(snakemake.output.sweep_metrics, sweep_metrics_frame(metadata, pairs, sweeps))
