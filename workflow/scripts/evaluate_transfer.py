from secondguess import store
from secondguess.evaluation.claims import transfer_metrics_frame
from secondguess.job import job
from secondguess.outline import Outline

with job(snakemake):
    outline = Outline.model_validate_json(snakemake.params.outline)
    frames = {name: store.read_frame(path) for name, path in snakemake.input.items()}
    store.write_frame(snakemake.output.metrics, transfer_metrics_frame(outline, frames))
    published = store.read_frame(f"{snakemake.params.folder}/tutorial_transfer.csv")
    store.write_frame(snakemake.output.published, published)
