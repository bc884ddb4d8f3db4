rule collect_answers:
    input:
        inputs_of("collect_answers"),
    output:
        answers=f"{RESULTS}/answers.parquet",
        answer_stats=f"{RESULTS}/answer_stats.parquet",
    params:
        parts=spec_of("collect_answers"),
        signature=signature_of("collect_answers"),
    log:
        f"{LOGS}/{RESULTS}/answers.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/answers.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/collect_answers.py"


rule collect_scores:
    input:
        inputs_of("collect_scores"),
    output:
        scores=f"{RESULTS}/scores.parquet",
    params:
        parts=spec_of("collect_scores"),
        signature=signature_of("collect_scores"),
    log:
        f"{LOGS}/{RESULTS}/scores.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/scores.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/collect_scores.py"


rule collect_labels:
    input:
        inputs_of("collect_labels"),
        answer_stats=rules.collect_answers.output.answer_stats,
    output:
        labels=f"{RESULTS}/labels.parquet",
    params:
        parts=spec_of("collect_labels"),
        signature=signature_of("collect_labels"),
    log:
        f"{LOGS}/{RESULTS}/labels.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/labels.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/collect_labels.py"


rule collect_sweeps:
    input:
        inputs_of("collect_sweeps"),
    output:
        sweeps=f"{RESULTS}/sweeps.parquet",
    params:
        parts=spec_of("collect_sweeps"),
        signature=signature_of("collect_sweeps"),
    log:
        f"{LOGS}/{RESULTS}/sweeps.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/sweeps.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/collect_sweeps.py"


rule collect_costs:
    input:
        inputs_of("collect_costs"),
        answer_stats=rules.collect_answers.output.answer_stats,
    output:
        costs=f"{RESULTS}/costs.csv",
        models=f"{RESULTS}/models.csv",
    params:
        parts=spec_of("collect_costs"),
        signature=signature_of("collect_costs"),
    log:
        f"{LOGS}/{RESULTS}/costs.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/costs.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/collect_costs.py"


rule collect_spreadsheet:
    input:
        inputs_of("collect_spreadsheet"),
        **result_files("answers.parquet", "scores.parquet", "labels.parquet"),
    output:
        sheet=f"{RESULTS}/answers.csv",
    params:
        signature=signature_of("collect_spreadsheet"),
    log:
        f"{LOGS}/{RESULTS}/spreadsheet.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/spreadsheet.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/collect_spreadsheet.py"
