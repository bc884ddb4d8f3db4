from secondguess.config.metadata import StudyMetadata
from secondguess.report import style
from secondguess.report.registry import (
    FIGURES,
    figure_names,
)
from secondguess.report.results import Results
from secondguess.runtime.job import job

with job(snakemake), style.styled():
    results = Results(StudyMetadata.model_validate_json(snakemake.params.metadata), snakemake.input)
    names = figure_names(results.metadata)
    for name, pdf, png in zip(names, snakemake.output.pdf, snakemake.output.png, strict=True):
        style.save(FIGURES[name].build(results), pdf, png)
