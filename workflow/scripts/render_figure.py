from secondguess.job import job
from secondguess.outline import Outline
from secondguess.report.figures import render
from secondguess.report.results import Results

with job(snakemake):
    results = Results(Outline.model_validate_json(snakemake.params.outline), snakemake.input)
    render(results, snakemake.wildcards.figure, snakemake.output.pdf, snakemake.output.png)
