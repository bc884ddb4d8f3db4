rule score_detector:
    """Every detector of the study, for one model and dataset."""
    input:
        lambda w: work_files(plan.scorings[w.scoring].model_dump()),
    output:
        scores=f"{WORK}/scores/{{scoring}}.parquet",
    params:
        spec=keyed(plan.scorings, "scoring"),
        code=code_of("detectors", "records.py", "overlap.py"),
    log:
        f"{LOGS}/scores/{{scoring}}.log",
    benchmark:
        f"{BENCHMARKS}/scores/{{scoring}}.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/score_detector.py"


rule score_sweep:
    input:
        shards=lambda w: plan.runs[w.run].shards,
    output:
        scores=f"{WORK}/sweeps/{{run}}/{{sweep}}.parquet",
    params:
        spec=keyed(parts.sweep_specs, "sweep"),
        code=code_of("detectors", "records.py"),
    log:
        f"{LOGS}/sweeps/{{run}}/{{sweep}}.log",
    benchmark:
        f"{BENCHMARKS}/sweeps/{{run}}/{{sweep}}.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/score_sweep.py"
