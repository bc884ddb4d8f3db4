rule collect_picks:
    """Score every sample, and note whether each way of picking one gives a right answer."""
    input:
        inputs_of("collect_picks"),
        answer_stats=rules.collect_answers.output.answer_stats,
    output:
        picks=f"{RESULTS}/picks.parquet",
    params:
        parts=spec_of("collect_picks"),
        signature=signature_of("collect_picks"),
    log:
        f"{LOGS}/{RESULTS}/picks.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/picks.tsv"
    conda:
        PLUGIN_ENV
    localrule: True
    script:
        "../scripts/collect_picks.py"


rule evaluate_picks:
    input:
        inputs_of("evaluate_picks"),
        **result_files("picks.parquet"),
    output:
        picking=f"{RESULTS}/picking.csv",
    params:
        metadata=METADATA,
        signature=signature_of("evaluate_picks"),
    log:
        f"{LOGS}/{RESULTS}/picking.log",
    benchmark:
        f"{BENCHMARKS}/{RESULTS}/picking.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/evaluate_picks.py"
