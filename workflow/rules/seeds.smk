for name in ("evaluate_seeds", "evaluate_means"):
    add_study_job(name, metadata.model_dump(), NAMES)
SEEDED = "seed_" if metadata.seeds else ""


rule train_variants:
    """Train detectors again, for a seed, a sweep or a grid. Only their scores are kept."""
    input:
        inputs_of(TABLE),
    output:
        scores=TABLE,
    params:
        spec=spec_of(TABLE),
        signature=signature_of(TABLE),
    wildcard_constraints:
        job=jobs_of("train_variants"),
    log:
        f"{LOGS}/{{job}}.log",
    benchmark:
        f"{BENCHMARKS}/{{job}}.tsv"
    conda:
        MODEL_ENV
    threads: model_threads
    resources:
        **model_resources(TABLE),
    script:
        "../scripts/train_variants.py"


rule collect_seeds:
    input:
        inputs_of("collect_seeds"),
    output:
        scores=f"{RESULTS}/seed_scores.parquet",
        labels=f"{RESULTS}/seed_labels.parquet",
    params:
        parts=spec_of("collect_seeds"),
        signature=signature_of("collect_seeds"),
    log:
        f"{LOGS}/{RESULTS}/seed_scores.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/seed_scores.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/collect_seeds.py"


rule collect_nested:
    input:
        inputs_of("collect_nested"),
    output:
        nested=f"{RESULTS}/nested_scores.parquet",
    params:
        parts=spec_of("collect_nested"),
        signature=signature_of("collect_nested"),
    log:
        f"{LOGS}/{RESULTS}/nested_scores.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/nested_scores.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/collect_nested.py"


rule evaluate_seeds:
    """Compute the metrics that a study with each seed alone would give."""
    input:
        inputs_of("evaluate_seeds"),
        scores=rules.collect_seeds.output.scores,
        labels=rules.collect_seeds.output.labels,
    output:
        metrics=f"{RESULTS}/seed_metrics.csv",
    params:
        metadata=METADATA,
        signature=signature_of("evaluate_seeds"),
    log:
        f"{LOGS}/{RESULTS}/seed_metrics.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/seed_metrics.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/evaluate_seeds.py"


rule evaluate_means:
    """Average over the seeds, and choose each grid's variant on other questions."""
    input:
        inputs_of("evaluate_means"),
        scores=f"{RESULTS}/{SEEDED}scores.parquet",
        labels=f"{RESULTS}/{SEEDED}labels.parquet",
        **NESTED,
    output:
        mean_metrics=f"{RESULTS}/mean_metrics.csv",
        mean_comparisons=f"{RESULTS}/mean_comparisons.csv",
        mean_ranking=f"{RESULTS}/mean_ranking.csv",
        grid_choices=f"{RESULTS}/grid_choices.csv",
    params:
        metadata=METADATA,
        signature=signature_of("evaluate_means"),
    log:
        f"{LOGS}/{RESULTS}/mean_metrics.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/mean_metrics.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/evaluate_means.py"
