from secondguess.config.metadata import StudyMetadata
from secondguess.config.tables import PaperTable
from secondguess.report.page import report
from secondguess.report.results import Results
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    metadata = StudyMetadata.model_validate_json(snakemake.params.metadata)
    declared = [*map(PaperTable.model_validate_json, snakemake.params.declared)]
    results = Results(metadata, snakemake.input, declared)
    store.write_text(snakemake.output.page, report(results, snakemake.params.study_file))
