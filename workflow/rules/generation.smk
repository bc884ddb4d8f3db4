rule sample_answers:
    input:
        inputs_of(TABLE),
    output:
        shard=TABLE,
    params:
        spec=spec_of(TABLE),
    wildcard_constraints:
        job=jobs_of("sample_answers"),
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


rule request_answers:
    """Any other back end runs where Snakemake does, since nodes may have no network."""
    input:
        inputs_of(RECORD),
    output:
        receipt=RECORD,
    params:
        spec=spec_of(RECORD),
    wildcard_constraints:
        job=jobs_of("request_answers"),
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
