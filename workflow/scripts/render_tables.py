from secondguess import store
from secondguess.job import job
from secondguess.outline import Outline
from secondguess.report import latex
from secondguess.report.contents import build_tables
from secondguess.report.results import Results
from secondguess.report.table import as_text

with job(snakemake):
    results = Results(Outline.model_validate_json(snakemake.params.outline), snakemake.input)
    for name, path in zip(results.outline.tables, snakemake.output.tables, strict=True):
        store.write_text(path, latex.table_file(results, name))
    for name in ("table3", "prr"):
        shown = [
            table
            for table in results.outline.tables
            if table in {name, "unlabelled", "claim_metrics"}
        ]
        text = "\n".join(as_text(t) for table in shown for t in build_tables(results, table))
        store.write_text(snakemake.output[name], text)
