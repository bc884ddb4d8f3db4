rule score_detector:
    """Score one model's answers to one dataset with every detector."""
    input:
        inputs_of(TABLE),
    output:
        scores=TABLE,
    params:
        spec=spec_of(TABLE),
        signature=signature_of(TABLE),
    wildcard_constraints:
        job=jobs_of("score_detector"),
    log:
        f"{LOGS}/{{job}}.log",
    benchmark:
        f"{BENCHMARKS}/{{job}}.tsv"
    conda:
        PLUGIN_ENV
    localrule: True
    script:
        "../scripts/score_detector.py"


rule score_sweep:
    input:
        inputs_of(TABLE),
    output:
        scores=TABLE,
    params:
        spec=spec_of(TABLE),
        signature=signature_of(TABLE),
    wildcard_constraints:
        job=jobs_of("score_sweep"),
    log:
        f"{LOGS}/{{job}}.log",
    benchmark:
        f"{BENCHMARKS}/{{job}}.tsv"
    conda:
        PLUGIN_ENV
    localrule: True
    script:
        "../scripts/score_sweep.py"
