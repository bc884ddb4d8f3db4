from secondguess.job import job
from secondguess.outline import Outline
from secondguess.report.figures import render
from secondguess.report.results import Results

with job(snakemake):
    results = Results(Outline.model_validate_json(snakemake.params.outline), snakemake.input)
    for files in zip(
        results.outline.figures, snakemake.output.pdf, snakemake.output.png, strict=True
    ):
        render(results, *files)
