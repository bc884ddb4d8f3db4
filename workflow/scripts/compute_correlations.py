from secondguess import store
from secondguess.evaluation.biases import lengths_frame
from secondguess.evaluation.cells import read_cells
from secondguess.evaluation.correlation import correlations_frame
from secondguess.job import job
from secondguess.outline import Outline

with job(snakemake):
    outline = Outline.model_validate_json(snakemake.params.outline)
    cells = read_cells(outline, snakemake.input.scores, snakemake.input.labels)
    store.write_frame(snakemake.output.correlations, correlations_frame(outline, cells))
    facts = store.read_frame(snakemake.input.answer_stats)
    store.write_frame(snakemake.output.lengths, lengths_frame(outline, cells, facts))
