rule download_dataset:
    output:
        questions=f"{WORK}/datasets/{{dataset}}.parquet",
        record=f"{WORK}/datasets/{{dataset}}.json",
    log:
        f"{LOGS}/download_dataset/{{dataset}}.log",
    benchmark:
        f"{BENCHMARKS}/download_dataset/{{dataset}}.tsv"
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
    log:
        f"{LOGS}/download_model/{{model}}.log",
    benchmark:
        f"{BENCHMARKS}/download_model/{{model}}.tsv"
    conda:
        CORE_ENV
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
        f"{LOGS}/slice_questions/{{selection}}/{{rows}}.log",
    benchmark:
        f"{BENCHMARKS}/slice_questions/{{selection}}/{{rows}}.tsv"
    conda:
        CORE_ENV
    localrule: True
    priority: 50
    script:
        "../scripts/slice_questions.py"
