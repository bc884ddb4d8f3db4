EVALUATION = answer_files(
    "metrics.csv",
    "comparisons.csv",
    "ranking.csv",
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
TABLES = [f"{FIGURES}/{name}.tex" for name in outline.tables]
PICTURES = [f"{FIGURES}/{name}.png" for name in outline.figures]
DRAWINGS = [f"{FIGURES}/{name}.pdf" for name in outline.figures]
SIGNAL_SHARDS = files_of([stored.signals for stored in plan.read.values()])
STAGES = {
    "generation": [shard for run in plan.runs.values() for shard in run.shards],
    "inspection": [shard for shard in SIGNAL_SHARDS if by_generator(shard)],
    "semantics": [shard for shard in SIGNAL_SHARDS if not by_generator(shard)],
    "consulting": [shard for shard in plan.claims.inputs if "/replies/" in shard],
    "detectors": [path for found in plan.scores.values() for path, _ in found.values()]
    + [part["path"] for part in parts.sweeps],
    "labels": [part["quality_path"] for part in parts.labels + parts.sweeps],
    "evaluation": list(EVALUATION.values()),
    "rendering": [*TABLES, *PICTURES],
}


rule render_tables:
    input:
        **EVALUATION,
        **answer_files("costs.csv", "labels.parquet"),
        **claim_files("claims.parquet"),
    output:
        tables=report(TABLES, caption="../report/table.rst", category="Tables"),
        table3=f"{FIGURES}/table3.txt",
        prr=f"{FIGURES}/prr.txt",
    params:
        outline=OUTLINE,
        code=code_of("report", "outline.py"),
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
    """All of them, since starting a job takes as long as drawing one."""
    input:
        **EVALUATION,
        **result_files("scores.parquet", "labels.parquet", "costs.csv"),
    output:
        pdf=DRAWINGS,
        png=report(PICTURES, caption="../report/figure.rst", category="Figures"),
    params:
        outline=OUTLINE,
        code=code_of("report", "outline.py"),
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
        TABLES,
        DRAWINGS,
    output:
        paper=f"{FIGURES}/paper.tex",
    params:
        outline=OUTLINE,
        code=code_of("report", "outline.py"),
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
        [RECEIPTS.get(file, file) for files in STAGES.values() for file in files],
    output:
        provenance=f"{RESULTS}/provenance.json",
    params:
        stages=STAGES,
        study=digest(study.model_dump()),
        checkout=untracked(workflow.basedir),
        launcher=version("snakemake"),
        code=code_of("study/provenance.py"),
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
        outline=OUTLINE,
        code=code_of("report", "outline.py"),
    log:
        f"{LOGS}/{RESULTS}/report.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/report.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/render_report.py"
