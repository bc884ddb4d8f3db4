from secondguess import store
from secondguess.job import job
from secondguess.outline import Outline
from secondguess.report.latex import paper
from secondguess.report.results import Results

with job(snakemake):
    results = Results(Outline.model_validate_json(snakemake.params.outline), snakemake.input)
    store.write_text(snakemake.output.paper, paper(results))
