rule label_rouge:
    input:
        inputs_of(TABLE),
    output:
        quality=TABLE,
    params:
        spec=spec_of(TABLE),
        signature=signature_of(TABLE),
    wildcard_constraints:
        job=jobs_of("label_rouge"),
    log:
        f"{LOGS}/{{job}}.log",
    benchmark:
        f"{BENCHMARKS}/{{job}}.tsv"
    conda:
        PLUGIN_ENV
    localrule: True
    script:
        "../scripts/label_answers.py"


use rule label_rouge as label_lexical with:
    wildcard_constraints:
        job=jobs_of("label_lexical"),


# `use rule` does not pass `localrule` on.
localrules:
    label_lexical,


rule label_semantic:
    input:
        inputs_of(TABLE),
    output:
        quality=TABLE,
    params:
        spec=spec_of(TABLE),
        signature=signature_of(TABLE),
    wildcard_constraints:
        job=jobs_of("label_semantic"),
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
        "../scripts/label_answers.py"


use rule label_semantic as judge_answers with:
    wildcard_constraints:
        job=jobs_of("judge_answers"),
