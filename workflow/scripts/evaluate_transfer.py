from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.claims import transfer_metrics_frame
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    metadata = StudyMetadata.model_validate_json(snakemake.params.metadata)
    frames = {name: store.read_frame(path) for name, path in snakemake.input.items()}
    store.write_frame(snakemake.output.metrics, transfer_metrics_frame(metadata, frames))
    published = store.read_frame(f"{snakemake.params.folder}/tutorial_transfer.csv")
    store.write_frame(snakemake.output.published, published)
