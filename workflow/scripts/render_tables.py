from secondguess.config.metadata import StudyMetadata
from secondguess.report import latex, verdict
from secondguess.report.registry import (
    TABLES,
    table_names,
)
from secondguess.report.results import Results
from secondguess.report.table import as_text
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    results = Results(StudyMetadata.model_validate_json(snakemake.params.metadata), snakemake.input)
    names = table_names(results.metadata)
    for name, path in zip(names, snakemake.output.tables, strict=True):
        store.write_text(path, latex.table_file(results, name))
    for main in ("table3", "prr"):
        shown = [name for name in names if name in {main, "unlabelled", "claim_metrics"}]
        text = "\n".join(as_text(built) for name in shown for built in TABLES[name].build(results))
        store.write_text(snakemake.output[main], text)
    store.write_text(snakemake.output.verdict, verdict.as_text(verdict.verdicts(results)))
