from secondguess.config.metadata import StudyMetadata
from secondguess.papers.aic.published import published_frame
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    metadata = StudyMetadata.model_validate_json(snakemake.params.metadata)
    frames = {name: store.read_frame(path) for name, path in snakemake.input.items()}
    for number in (3, 4):
        frames[f"table{number}"] = store.read_frame(
            f"{snakemake.params.folder}/aic_table{number}.csv"
        )
    store.write_frame(snakemake.output.published, published_frame(metadata, **frames))
    tutorial = store.read_frame(f"{snakemake.params.folder}/tutorial_prr.csv")
    store.write_frame(snakemake.output.tutorial_prr, tutorial)
