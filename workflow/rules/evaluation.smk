NESTED = result_files("nested_scores.parquet") if metadata.has_nested else {}


rule compute_auroc:
    """Compute AUROC and every other metric."""
    input:
        inputs_of("compute_auroc"),
        **result_files("scores.parquet", "labels.parquet", "costs.csv", "answer_stats.parquet"),
        **NESTED,
    output:
        metrics=report(
            f"{RESULTS}/metrics.csv",
            caption="../report/metrics.rst",
            category="Numbers",
        ),
        comparisons=f"{RESULTS}/comparisons.csv",
        ranking=f"{RESULTS}/ranking.csv",
        recommendations=f"{RESULTS}/recommendations.csv",
        task_metrics=f"{RESULTS}/task_metrics.csv",
        calibration=f"{RESULTS}/calibration.csv",
        reliability=f"{RESULTS}/reliability.parquet",
        risk_coverage=f"{RESULTS}/risk_coverage.parquet",
        label_agreement=f"{RESULTS}/label_agreement.csv",
    params:
        metadata=METADATA,
        signature=signature_of("compute_auroc"),
    log:
        f"{LOGS}/{RESULTS}/metrics.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/metrics.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/compute_auroc.py"


rule compute_correlations:
    input:
        inputs_of("compute_correlations"),
        **result_files("scores.parquet", "labels.parquet", "answer_stats.parquet"),
    output:
        correlations=f"{RESULTS}/correlations.csv",
        lengths=f"{RESULTS}/lengths.csv",
    params:
        metadata=METADATA,
        signature=signature_of("compute_correlations"),
    log:
        f"{LOGS}/{RESULTS}/correlations.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/correlations.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/compute_correlations.py"


rule find_thresholds:
    input:
        inputs_of("find_thresholds"),
        **result_files("scores.parquet", "labels.parquet", "answer_stats.parquet"),
    output:
        thresholds=f"{RESULTS}/thresholds.csv",
        selective=f"{RESULTS}/selective.csv",
        abstention=f"{RESULTS}/abstention.csv",
    params:
        metadata=METADATA,
        signature=signature_of("find_thresholds"),
    log:
        f"{LOGS}/{RESULTS}/thresholds.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/thresholds.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/find_thresholds.py"


rule evaluate_sweeps:
    input:
        inputs_of("evaluate_sweeps"),
        **result_files("scores.parquet", "labels.parquet", "sweeps.parquet"),
    output:
        sweep_metrics=f"{RESULTS}/sweep_metrics.csv",
    params:
        metadata=METADATA,
        signature=signature_of("evaluate_sweeps"),
    log:
        f"{LOGS}/{RESULTS}/sweep_metrics.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/sweep_metrics.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/evaluate_sweeps.py"


rule judge_claims:
    input:
        inputs_of("judge_claims"),
        **result_files("scores.parquet", "labels.parquet", "sweeps.parquet", "models.csv"),
    output:
        paper_claims=f"{RESULTS}/paper_claims.csv",
    params:
        metadata=METADATA,
        signature=signature_of("judge_claims"),
    log:
        f"{LOGS}/{RESULTS}/paper_claims.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/paper_claims.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/judge_claims.py"


rule compare_published:
    input:
        inputs_of("compare_published"),
        **result_files("metrics.csv", "sweep_metrics.csv"),
    output:
        published=f"{RESULTS}/published.csv",
        tutorial_prr=f"{RESULTS}/tutorial_prr.csv",
    params:
        metadata=METADATA,
        folder=PUBLISHED,
        signature=signature_of("compare_published"),
    log:
        f"{LOGS}/{RESULTS}/published.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/published.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/compare_published.py"
