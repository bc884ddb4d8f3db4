from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.biases import lengths_frame
from secondguess.evaluation.pairs import read_pairs
from secondguess.papers.aic.correlation import correlations_frame
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    metadata = StudyMetadata.model_validate_json(snakemake.params.metadata)
    pairs = read_pairs(metadata, snakemake.input.scores, snakemake.input.labels)
    store.write_frame(snakemake.output.correlations, correlations_frame(metadata, pairs))
    answer_stats = store.read_frame(snakemake.input.answer_stats)
    store.write_frame(snakemake.output.lengths, lengths_frame(metadata, pairs, answer_stats))
