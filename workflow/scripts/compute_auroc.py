from secondguess import store
from secondguess.evaluation.cells import read_cells
from secondguess.evaluation.stage import evaluate
from secondguess.job import job
from secondguess.outline import Outline

with job(snakemake):
    outline = Outline.model_validate_json(snakemake.params.outline)
    cells = read_cells(outline, snakemake.input.scores, snakemake.input.labels)
    for name, frame in evaluate(outline, cells).items():
        store.write_frame(snakemake.output[name], frame)
