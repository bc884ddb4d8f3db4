rule collect_answers:
    """`answers.parquet` is never committed, so a fresh clone computes everything again."""
    input:
        files_of(parts.answers),
    output:
        answers=f"{RESULTS}/answers.parquet",
        answer_stats=f"{RESULTS}/answer_stats.parquet",
    params:
        parts=verbatim(parts.answers),
        samples=study.sampling.samples,
        code=code_of("study/collect.py"),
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
        files_of(parts.scores),
    output:
        scores=f"{RESULTS}/scores.parquet",
    params:
        parts=verbatim(parts.scores),
        code=code_of("study/collect.py"),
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
        files_of(parts.labels),
    output:
        labels=f"{RESULTS}/labels.parquet",
    params:
        parts=verbatim(parts.labels),
        code=code_of("study/collect.py"),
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
        files_of(parts.sweeps),
    output:
        sweeps=f"{RESULTS}/sweeps.parquet",
    params:
        parts=verbatim(parts.sweeps),
        code=code_of("study/collect.py"),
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
        work_files([parts.costs, parts.models]),
        answer_stats=rules.collect_answers.output.answer_stats,
    output:
        costs=f"{RESULTS}/costs.csv",
        models=f"{RESULTS}/models.csv",
    params:
        parts=verbatim(parts.costs),
        models=verbatim(parts.models),
        code=code_of("study/collect.py"),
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
        **result_files("answers.parquet", "scores.parquet", "labels.parquet"),
    output:
        sheet=f"{RESULTS}/answers.csv",
    params:
        code=code_of("study/collect.py"),
    log:
        f"{LOGS}/{RESULTS}/spreadsheet.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/spreadsheet.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/collect_spreadsheet.py"
