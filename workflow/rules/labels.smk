rule label_rouge:
    input:
        questions=lambda w: plan.runs[w.run].questions,
        shards=lambda w: plan.runs[w.run].shards,
    output:
        quality=f"{WORK}/quality/{{run}}/rouge.parquet",
    params:
        code=code_of("labels/lexical.py", "labels/stage.py"),
    log:
        f"{LOGS}/quality/{{run}}/rouge.log",
    benchmark:
        f"{BENCHMARKS}/quality/{{run}}/rouge.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/label_rouge.py"


rule label_semantic:
    input:
        questions=lambda w: plan.runs[w.run].questions,
        shards=lambda w: plan.runs[w.run].shards,
        model=lambda w: ancient(plan.record_of(plan.encoders[w.encoder])),
    output:
        quality=f"{WORK}/quality/{{run}}/{{encoder}}.parquet",
    params:
        spec=keyed(plan.encoders, "encoder"),
        code=code_of("labels/semantic.py", "labels/stage.py"),
    wildcard_constraints:
        encoder=r"semantic_\w+",
    log:
        f"{LOGS}/quality/{{run}}/{{encoder}}.log",
    benchmark:
        f"{BENCHMARKS}/quality/{{run}}/{{encoder}}.tsv"
    conda:
        MODEL_ENV
    threads: model_threads
    resources:
        **model_resources(
            lambda w: plan.encoders[w.encoder],
            lambda w: study.shard_size,
            lambda w: 200 * len(plan.runs[w.run].ranges),
        ),
    script:
        "../scripts/label_semantic.py"
