from dataclasses import replace

from secondguess.config.metadata import StudyMetadata
from secondguess.config.tables import PaperTable
from secondguess.report import latex, verdict
from secondguess.report.declared import declared_table
from secondguess.report.registry import built_tables, table_names
from secondguess.report.results import Results
from secondguess.report.table import as_text
from secondguess.runtime.job import job
from secondguess.storage import store

with job(snakemake):
    metadata = StudyMetadata.model_validate_json(snakemake.params.metadata)
    declared = [*map(PaperTable.model_validate_json, snakemake.params.declared)]
    results = Results(metadata, snakemake.input, declared)
    names = table_names(metadata)
    for name, path in zip(names, snakemake.output.tables, strict=True):
        store.write_text(path, latex.table_file(results, name))
    for main in ("table3", "prr"):
        shown = [name for name in names if name in {main, "unlabelled", "claim_metrics"}]
        text = "\n".join(as_text(built) for name in shown for built in built_tables(results, name))
        store.write_text(snakemake.output[main], text)
    store.write_text(snakemake.output.verdict, verdict.as_text(verdict.verdicts(results)))

    source, notices = latex.numbers_file(results)
    store.write_text(snakemake.output.numbers, source)
    for table, path in zip(declared, snakemake.output.declared, strict=True):
        source, faults = latex.declared_file(results, table)
        store.write_text(path, source)
        notices += faults
    store.write_text(snakemake.output.layout, "".join(f"{notice}\n" for notice in notices))
    for path in snakemake.output.declared_text:
        own = (replace(declared_table(results, t), title=f"{t.name}.tex") for t in declared)
        store.write_text(path, "\n".join(map(as_text, own)))
