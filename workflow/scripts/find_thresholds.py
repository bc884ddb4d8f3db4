from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.abstention import abstention_frame
from secondguess.evaluation.pairs import read_pairs, unlabelled_scores
from secondguess.evaluation.selective import selective_frame
from secondguess.evaluation.threshold import thresholds_frame
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    metadata = StudyMetadata.model_validate_json(snakemake.params.metadata)
    pairs = read_pairs(metadata, snakemake.input.scores, snakemake.input.labels)
    scores, stats = map(store.read_frame, (snakemake.input.scores, snakemake.input.answer_stats))
    unlabelled = unlabelled_scores(metadata, scores, stats)
    store.write_frame(snakemake.output.thresholds, thresholds_frame(metadata, pairs, unlabelled))
    store.write_frame(snakemake.output.abstention, abstention_frame(metadata, pairs, unlabelled))
    store.write_frame(snakemake.output.selective, selective_frame(metadata, pairs))
