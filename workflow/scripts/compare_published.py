from secondguess import store
from secondguess.evaluation.published import published_frame
from secondguess.job import job
from secondguess.outline import Outline

with job(snakemake):
    outline = Outline.model_validate_json(snakemake.params.outline)
    frames = {name: store.read_frame(path) for name, path in snakemake.input.items()}
    for number in (3, 4):
        frames[f"table{number}"] = store.read_frame(
            f"{snakemake.params.folder}/aic_table{number}.csv"
        )
    store.write_frame(snakemake.output.published, published_frame(outline, **frames))
    tutorial = store.read_frame(f"{snakemake.params.folder}/tutorial_prr.csv")
    store.write_frame(snakemake.output.tutorial_prr, tutorial)
