from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.means import mean_frames
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    metadata = StudyMetadata.model_validate_json(snakemake.params.metadata)
    scores, labels = map(store.read_frame, (snakemake.input.scores, snakemake.input.labels))
    nested = store.read_frame(snakemake.input.nested_scores) if metadata.has_nested else None
    for name, frame in mean_frames(metadata, scores, labels, nested).items():
        store.write_frame(snakemake.output[name], frame)
