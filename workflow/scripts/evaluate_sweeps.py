from secondguess import store
from secondguess.evaluation.cells import read_cells
from secondguess.evaluation.sweeps import sweep_metrics_frame
from secondguess.job import job
from secondguess.outline import Outline

with job(snakemake):
    outline = Outline.model_validate_json(snakemake.params.outline)
    cells = read_cells(outline, snakemake.input.scores, snakemake.input.labels)
    sweeps = store.read_frame(snakemake.input.sweeps)
    store.write_frame(snakemake.output.sweep_metrics, sweep_metrics_frame(outline, cells, sweeps))
