from secondguess import store
from secondguess.evaluation.cells import read_cells
from secondguess.evaluation.paper_claims import claims_frame
from secondguess.job import job
from secondguess.outline import Outline

with job(snakemake):
    outline = Outline.model_validate_json(snakemake.params.outline)
    cells = read_cells(outline, snakemake.input.scores, snakemake.input.labels)
    sweeps, models = map(store.read_frame, (snakemake.input.sweeps, snakemake.input.models))
    store.write_frame(snakemake.output.paper_claims, claims_frame(outline, cells, sweeps, models))
