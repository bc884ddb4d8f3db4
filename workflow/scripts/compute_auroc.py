from secondguess import store
from secondguess.evaluation.cells import all_aurocs, read_cells
from secondguess.evaluation.comparisons import comparisons_frame, metrics_frame, ranking_frame
from secondguess.job import job
from secondguess.outline import Outline

with job(snakemake):
    outline = Outline.model_validate_json(snakemake.params.outline)
    cells = read_cells(outline, snakemake.input.scores, snakemake.input.labels)
    aurocs = all_aurocs(outline, cells)
    store.write_frame(snakemake.output.metrics, metrics_frame(cells, aurocs))
    store.write_frame(snakemake.output.comparisons, comparisons_frame(outline, aurocs))
    store.write_frame(snakemake.output.ranking, ranking_frame(outline, aurocs))
