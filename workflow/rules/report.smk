from dataclasses import replace

from secondguess.report.declared_files import TEXT_FILE
from secondguess.report.registry import figure_names, table_names
from secondguess.report.selection import selected

EVALUATION = answer_files(
    "metrics.csv",
    "comparisons.csv",
    "ranking.csv",
    "recommendations.csv",
    "abstention.csv",
    "task_metrics.csv",
    "calibration.csv",
    "reliability.parquet",
    "risk_coverage.parquet",
    "label_agreement.csv",
    "lengths.csv",
    "selective.csv",
    "correlations.csv",
    "thresholds.csv",
    "sweep_metrics.csv",
    "paper_claims.csv",
    "published.csv",
    "tutorial_prr.csv",
)
EVALUATION |= claim_files("claim_metrics.csv", "claim_thresholds.csv")
if plan.transfers:
    EVALUATION |= result_files("transfer_metrics.csv", "tutorial_transfer.csv")
if metadata.picking:
    EVALUATION |= result_files("picking.csv")
if metadata.seeds:
    EVALUATION |= result_files("seed_metrics.csv")
if metadata.has_means:
    EVALUATION |= result_files(
        "mean_metrics.csv", "mean_comparisons.csv", "mean_ranking.csv", "grid_choices.csv"
    )
TABLES = [f"{FIGURES}/{name}.tex" for name in table_names(metadata)]
DECLARED_TABLES = [f"{FIGURES}/{table.name}.tex" for table in study.tables]
NUMBERS = f"{FIGURES}/numbers.tex"
PICTURES = [f"{FIGURES}/{name}.png" for name in figure_names(metadata)]
DRAWINGS = [f"{FIGURES}/{name}.pdf" for name in figure_names(metadata)]

with stopping_on_error():
    for table in study.tables:
        selected(table, metadata)
DECLARED = [table.model_dump_json() for table in study.tables]
# The page's lines of code name this file, so the page is written again when the file is renamed.
STUDY_FILE = study_file()
for name, settings in {
    "render_tables": DECLARED,
    "render_paper": DECLARED_TABLES,
    "render_report": (DECLARED, STUDY_FILE),
}.items():
    JOBS[name] = replace(JOBS[name], tracked=(JOBS[name].tracked, settings))


rule render_tables:
    input:
        inputs_of("render_tables"),
        **EVALUATION,
        **answer_files("costs.csv", "scores.parquet", "labels.parquet", "answer_stats.parquet"),
        **claim_files("claims.parquet"),
    output:
        tables=report(TABLES, caption="../report/table.rst", category="Tables"),
        declared=DECLARED_TABLES,
        declared_text=[f"{FIGURES}/{TEXT_FILE}"] if study.tables else [],
        numbers=NUMBERS,
        layout=f"{FIGURES}/layout.txt",
        table3=f"{FIGURES}/table3.txt",
        prr=f"{FIGURES}/prr.txt",
        verdict=f"{FIGURES}/verdict.txt",
    params:
        metadata=METADATA,
        declared=verbatim(DECLARED),
        signature=signature_of("render_tables"),
    log:
        f"{LOGS}/{FIGURES}/table3.log",
    benchmark:
        f"{BENCHMARKS}/{FIGURES}/table3.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/render_tables.py"


rule render_figure:
    """Draw all of them, since starting a job takes as long as drawing one."""
    input:
        inputs_of("render_figure"),
        **EVALUATION,
        **result_files("scores.parquet", "labels.parquet", "costs.csv"),
        **answer_files("answer_stats.parquet"),
    output:
        pdf=DRAWINGS,
        png=report(PICTURES, caption="../report/figure.rst", category="Figures"),
    params:
        metadata=METADATA,
        signature=signature_of("render_figure"),
    log:
        f"{LOGS}/{FIGURES}/threshold.log",
    benchmark:
        f"{BENCHMARKS}/{FIGURES}/threshold.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/render_figure.py"


rule render_paper:
    input:
        inputs_of("render_paper"),
        TABLES,
        DECLARED_TABLES,
        NUMBERS,
        DRAWINGS,
        **answer_files("recommendations.csv"),
    output:
        paper=f"{FIGURES}/paper.tex",
    params:
        metadata=METADATA,
        declared=verbatim(DECLARED),
        signature=signature_of("render_paper"),
    log:
        f"{LOGS}/{FIGURES}/paper.log",
    benchmark:
        f"{BENCHMARKS}/{FIGURES}/paper.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/render_paper.py"


rule record_provenance:
    input:
        inputs_of("record_provenance"),
        **EVALUATION,
        rendered=[*TABLES, *PICTURES],
    output:
        provenance=f"{RESULTS}/provenance.json",
    params:
        stages={"evaluation": [*EVALUATION.values()], "rendering": [*TABLES, *PICTURES]},
        questions=sorted({questions.key for questions in study.slices.values()}),
        checkout=workflow.basedir,
        launcher=version("snakemake"),
        signature=signature_of("record_provenance"),
    log:
        f"{LOGS}/{RESULTS}/provenance.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/provenance.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/record_provenance.py"


rule render_report:
    input:
        inputs_of("render_report"),
        **EVALUATION,
        **claim_files("claims.parquet", "claim_texts.parquet"),
        **result_files("provenance.json"),
        **answer_files(
            "answers.parquet",
            "answer_stats.parquet",
            "scores.parquet",
            "labels.parquet",
            "costs.csv",
        ),
        pictures=PICTURES,
    output:
        page=report(
            f"{RESULTS}/report.html", caption="../report/page.rst", category="Report"
        ),
    params:
        metadata=METADATA,
        study_file=verbatim(STUDY_FILE),
        declared=verbatim(DECLARED),
        signature=signature_of("render_report"),
    log:
        f"{LOGS}/{RESULTS}/report.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/report.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/render_report.py"
