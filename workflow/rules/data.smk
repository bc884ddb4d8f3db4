rule download_dataset:
    input:
        inputs_of(TABLE),
    output:
        questions=TABLE,
        record=RECORD,
    params:
        spec=spec_of(TABLE),
    wildcard_constraints:
        job=jobs_of("download_dataset"),
    log:
        f"{LOGS}/{{job}}.log",
    benchmark:
        f"{BENCHMARKS}/{{job}}.tsv"
    conda:
        CORE_ENV
    localrule: True
    priority: 100
    script:
        "../scripts/download_dataset.py"


rule download_model:
    input:
        inputs_of(RECORD),
    output:
        record=RECORD,
    params:
        spec=spec_of(RECORD),
        role=role_to_check,
    wildcard_constraints:
        job=jobs_of("download_model"),
    log:
        f"{LOGS}/{{job}}.log",
    benchmark:
        f"{BENCHMARKS}/{{job}}.tsv"
    conda:
        download_environment
    localrule: True
    priority: 100
    script:
        "../scripts/download_model.py"


rule slice_questions:
    """Read a dataset once, and write its shards."""
    input:
        inputs_of(RECORD),
    output:
        receipt=RECORD,
    params:
        spec=spec_of(RECORD),
    wildcard_constraints:
        job=jobs_of("slice_questions"),
    log:
        f"{LOGS}/{{job}}.log",
    benchmark:
        f"{BENCHMARKS}/{{job}}.tsv"
    conda:
        CORE_ENV
    localrule: True
    priority: 50
    script:
        "../scripts/slice_questions.py"
