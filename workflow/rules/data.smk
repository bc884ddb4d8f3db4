rule download_dataset:
    output:
        questions=f"{WORK}/datasets/{{dataset}}.parquet",
        record=f"{WORK}/datasets/{{dataset}}.json",
    params:
        spec=keyed(HUB_DATASETS, "dataset"),
    log:
        f"{LOGS}/datasets/{{dataset}}.log",
    benchmark:
        f"{BENCHMARKS}/datasets/{{dataset}}.tsv"
    conda:
        CORE_ENV
    localrule: True
    priority: 100
    script:
        "../scripts/download_dataset.py"


rule download_model:
    output:
        record=f"{WORK}/models/{{model}}.json",
    params:
        spec=keyed(plan.downloads, "model"),
        role=role_to_check,
    log:
        f"{LOGS}/models/{{model}}.log",
    benchmark:
        f"{BENCHMARKS}/models/{{model}}.tsv"
    conda:
        lambda w: MODEL_ENV if plan.downloads[w.model].kind == "local" else CORE_ENV
    localrule: True
    priority: 100
    script:
        "../scripts/download_model.py"


rule slice_questions:
    input:
        downloaded=downloaded_questions,
    output:
        questions=f"{WORK}/questions/{{selection}}/{{rows}}.parquet",
    params:
        spec=keyed(plan.selections, "selection"),
    log:
        f"{LOGS}/questions/{{selection}}/{{rows}}.log",
    benchmark:
        f"{BENCHMARKS}/questions/{{selection}}/{{rows}}.tsv"
    conda:
        CORE_ENV
    localrule: True
    priority: 50
    script:
        "../scripts/slice_questions.py"
