rule consult_model:
    """Ask an instruction model for the claims of one shard's answers, or for their labels."""
    input:
        unpack(claim_inputs(REPLY_SHARD)),
        model=lambda w: ancient(plan.record_of(consulted(w).model)),
    output:
        shard=REPLY_SHARD,
    params:
        spec=keyed(plan.claims.consultations, "consultation"),
    wildcard_constraints:
        consultation=consultations_by("local"),
    log:
        f"{LOGS}/replies/{{consultation}}/{{selection}}/{{rows}}.log",
    benchmark:
        f"{BENCHMARKS}/replies/{{consultation}}/{{selection}}/{{rows}}.tsv"
    conda:
        MODEL_ENV
    threads: model_threads
    resources:
        **model_resources(REPLY_SHARD),
    script:
        "../scripts/consult_model.py"


rule consult_endpoint:
    input:
        unpack(claim_inputs(REPLY_SHARD)),
        model=lambda w: ancient(plan.record_of(consulted(w).model)),
    output:
        shard=REPLY_SHARD,
    params:
        spec=keyed(plan.claims.consultations, "consultation"),
    wildcard_constraints:
        consultation=consultations_by("endpoint"),
    log:
        f"{LOGS}/replies/{{consultation}}/{{selection}}/{{rows}}.log",
    benchmark:
        f"{BENCHMARKS}/replies/{{consultation}}/{{selection}}/{{rows}}.tsv"
    conda:
        CORE_ENV
    localrule: True
    retries: 0  # the client has its own
    resources:
        endpoint=1,
    script:
        "../scripts/consult_model.py"


rule split_claims:
    input:
        unpack(claim_inputs(CLAIM_SHARD)),
    output:
        shard=CLAIM_SHARD,
    params:
        spec=keyed(plan.claims.splits, "split"),
    log:
        f"{LOGS}/claims/{{split}}/{{selection}}/{{rows}}.log",
    benchmark:
        f"{BENCHMARKS}/claims/{{split}}/{{selection}}/{{rows}}.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/split_claims.py"


rule collect_claims:
    input:
        files_of(parts.claims),
    output:
        claims=f"{RESULTS}/claims.parquet",
        texts=f"{RESULTS}/claim_texts.parquet",
        sheet=f"{RESULTS}/claims.csv",
    params:
        parts=verbatim(parts.claims),
        code=code_of("study/claims.py"),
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
        **result_files("claims.parquet"),
    output:
        metrics=f"{RESULTS}/claim_metrics.csv",
        thresholds=f"{RESULTS}/claim_thresholds.csv",
    params:
        outline=OUTLINE,
        code=code_of("evaluation", "outline.py"),
    log:
        f"{LOGS}/{RESULTS}/claim_metrics.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/claim_metrics.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/evaluate_claims.py"
