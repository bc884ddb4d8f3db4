rule label_rouge:
    input:
        questions=lambda w: plan.runs[w.run].questions,
        shards=lambda w: plan.runs[w.run].shards,
    output:
        quality=QUALITY,
    params:
        code=code_of("labels/lexical.py", "labels/stage.py", "overlap.py"),
    wildcard_constraints:
        labeller="rouge",
    log:
        f"{LOGS}/quality/{{run}}/{{labeller}}.log",
    benchmark:
        f"{BENCHMARKS}/quality/{{run}}/{{labeller}}.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/label_lexical.py"


use rule label_rouge as label_lexical with:
    wildcard_constraints:
        labeller="chrf|exact|contains|given",


rule label_semantic:
    input:
        questions=lambda w: plan.runs[w.run].questions,
        shards=lambda w: plan.runs[w.run].shards,
        model=lambda w: ancient(plan.record_of(plan.labellers[w.labeller].model)),
    output:
        quality=QUALITY,
    params:
        spec=keyed(plan.labellers, "labeller"),
        code=code_of("labels/semantic.py", "labels/stage.py"),
    wildcard_constraints:
        labeller=r"semantic_\w+",
    log:
        f"{LOGS}/quality/{{run}}/{{labeller}}.log",
    benchmark:
        f"{BENCHMARKS}/quality/{{run}}/{{labeller}}.tsv"
    conda:
        MODEL_ENV
    threads: model_threads
    resources:
        **model_resources(QUALITY),
    script:
        "../scripts/label_by_model.py"


use rule label_semantic as judge_answers with:
    params:
        spec=keyed(plan.labellers, "labeller"),
        code=code_of("judging", "labels/lexical.py", "labels/stage.py", "overlap.py"),
    wildcard_constraints:
        labeller=r"(?:nli|judge)_\w+",
