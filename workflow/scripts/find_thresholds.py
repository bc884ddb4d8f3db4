from secondguess import store
from secondguess.evaluation.cells import read_cells
from secondguess.evaluation.selective import selective_frame
from secondguess.evaluation.threshold import thresholds_frame
from secondguess.job import job
from secondguess.outline import Outline

with job(snakemake):
    outline = Outline.model_validate_json(snakemake.params.outline)
    cells = read_cells(outline, snakemake.input.scores, snakemake.input.labels)
    scores = store.read_frame(snakemake.input.scores)
    store.write_frame(snakemake.output.thresholds, thresholds_frame(outline, cells, scores))
    store.write_frame(snakemake.output.selective, selective_frame(outline, cells))
