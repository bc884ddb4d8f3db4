from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.pairs import read_pairs
from secondguess.evaluation.recommendation import recommendations_frame
from secondguess.evaluation.stage import evaluate
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    metadata = StudyMetadata.model_validate_json(snakemake.params.metadata)
    pairs = read_pairs(metadata, snakemake.input.scores, snakemake.input.labels)
    for name, frame in evaluate(metadata, pairs).items():
        store.write_frame(snakemake.output[name], frame)
    costs, stats = map(store.read_frame, (snakemake.input.costs, snakemake.input.answer_stats))
    nested = store.read_frame(snakemake.input.nested_scores) if metadata.has_nested else None
    recommended = recommendations_frame(metadata, pairs, costs, stats, nested)
    store.write_frame(snakemake.output.recommendations, recommended)
