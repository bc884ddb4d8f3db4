from secondguess.config.metadata import StudyMetadata
from secondguess.report.page import report
from secondguess.report.results import Results
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    results = Results(StudyMetadata.model_validate_json(snakemake.params.metadata), snakemake.input)
    store.write_text(snakemake.output.page, report(results, snakemake.params.study_file))
