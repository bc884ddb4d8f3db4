TRAINED = f"{WORK}/trained/{study.name}/{{training}}.scores.parquet"


rule train_detectors:
    """Every trained detector, for one model's answers to one dataset or for their claims."""
    input:
        inputs_of(TRAINED),
    output:
        scores=TRAINED,
        transfer=TRAINED.replace(".scores.parquet", ".transfer.parquet"),
        folder=directory(f"{RESULTS}/detectors/{{training}}"),
    params:
        spec=spec_of(TRAINED),
        signature=signature_of(TRAINED),
    wildcard_constraints:
        training=r"[\w.-]+",
    log:
        f"{LOGS}/trained/{study.name}/{{training}}.log",
    benchmark:
        f"{BENCHMARKS}/trained/{study.name}/{{training}}.scores.tsv"
    conda:
        MODEL_ENV
    threads: model_threads
    resources:
        **model_resources(TRAINED),
    script:
        "../scripts/train_detectors.py"


rule collect_transfer:
    input:
        inputs_of("collect_transfer"),
        **claim_files("claims.parquet"),
    output:
        transfer=f"{RESULTS}/transfer.parquet",
    params:
        parts=spec_of("collect_transfer"),
        signature=signature_of("collect_transfer"),
    log:
        f"{LOGS}/{RESULTS}/transfer.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/transfer.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/collect_transfer.py"


rule evaluate_transfer:
    input:
        inputs_of("evaluate_transfer"),
        **result_files("transfer.parquet"),
        **answer_files("scores.parquet", "labels.parquet"),
        **claim_files("claims.parquet"),
    output:
        metrics=f"{RESULTS}/transfer_metrics.csv",
        published=f"{RESULTS}/tutorial_transfer.csv",
    params:
        metadata=METADATA,
        folder=PUBLISHED,
        signature=signature_of("evaluate_transfer"),
    log:
        f"{LOGS}/{RESULTS}/transfer_metrics.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/transfer_metrics.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/evaluate_transfer.py"
