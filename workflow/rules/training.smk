rule train_detectors:
    """Every trained detector, for one model's answers to one dataset or for their claims."""
    input:
        lambda w: work_files(plan.trainings[w.training].model_dump()),
        model=lambda w: ancient(plan.record_of(plan.trainings[w.training].model)),
    output:
        scores=plan.trained_scores("{training}"),
        transfer=plan.trained_scores("{training}", "transfer"),
        folder=directory(f"{RESULTS}/detectors/{{training}}"),
    params:
        spec=lambda w: plan.trainings[w.training].model_dump_json(),
        code=code_of("training", "detectors/trained.py"),
    log:
        f"{LOGS}/trained/{study.name}/{{training}}.log",
    benchmark:
        f"{BENCHMARKS}/trained/{study.name}/{{training}}.scores.tsv"
    conda:
        MODEL_ENV
    threads: model_threads
    resources:
        **model_resources(plan.trained_scores("{training}")),
    script:
        "../scripts/train_detectors.py"


rule collect_transfer:
    input:
        files_of(parts.transfer),
        **claim_files("claims.parquet"),
    output:
        transfer=f"{RESULTS}/transfer.parquet",
    params:
        parts=verbatim(parts.transfer),
        code=code_of("study/claims.py"),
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
        **result_files("transfer.parquet"),
        **answer_files("scores.parquet", "labels.parquet"),
        **claim_files("claims.parquet"),
    output:
        metrics=f"{RESULTS}/transfer_metrics.csv",
        published=f"{RESULTS}/tutorial_transfer.csv",
    params:
        outline=OUTLINE,
        folder=untracked(PUBLISHED),
        code=code_of("evaluation", "outline.py", PUBLISHED),
    log:
        f"{LOGS}/{RESULTS}/transfer_metrics.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/transfer_metrics.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/evaluate_transfer.py"
