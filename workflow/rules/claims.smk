rule consult_model:
    """Ask an instruction model for the claims of one shard's answers, or for their labels."""
    input:
        inputs_of(TABLE),
    output:
        shard=TABLE,
    params:
        spec=spec_of(TABLE),
    wildcard_constraints:
        job=jobs_of("consult_model"),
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
        "../scripts/sample_answers.py"


rule consult_endpoint:
    input:
        inputs_of(TABLE),
    output:
        shard=TABLE,
    params:
        spec=spec_of(TABLE),
    wildcard_constraints:
        job=jobs_of("consult_endpoint"),
    log:
        f"{LOGS}/{{job}}.log",
    benchmark:
        f"{BENCHMARKS}/{{job}}.tsv"
    conda:
        CORE_ENV
    localrule: True
    retries: 0  # the client has its own
    resources:
        endpoint=1,
    script:
        "../scripts/sample_answers.py"


rule split_claims:
    input:
        inputs_of(TABLE),
    output:
        shard=TABLE,
    params:
        spec=spec_of(TABLE),
    wildcard_constraints:
        job=jobs_of("split_claims"),
    log:
        f"{LOGS}/{{job}}.log",
    benchmark:
        f"{BENCHMARKS}/{{job}}.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/split_claims.py"


rule collect_claims:
    input:
        inputs_of("collect_claims"),
    output:
        claims=f"{RESULTS}/claims.parquet",
        texts=f"{RESULTS}/claim_texts.parquet",
        sheet=f"{RESULTS}/claims.csv",
    params:
        parts=spec_of("collect_claims"),
        signature=signature_of("collect_claims"),
    log:
        f"{LOGS}/{RESULTS}/claims.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/claims.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/collect_claims.py"


rule evaluate_claims:
    input:
        inputs_of("evaluate_claims"),
        **result_files("claims.parquet"),
    output:
        metrics=f"{RESULTS}/claim_metrics.csv",
        thresholds=f"{RESULTS}/claim_thresholds.csv",
    params:
        metadata=METADATA,
        signature=signature_of("evaluate_claims"),
    log:
        f"{LOGS}/{RESULTS}/claim_metrics.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/claim_metrics.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/evaluate_claims.py"
