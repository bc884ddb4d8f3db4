rule score_detector:
    input:
        unpack(
            lambda w: plan.signals_for(plan.runs[w.run], plan.detectors[w.detector].method)
        ),
        shards=lambda w: plan.runs[w.run].shards,
    output:
        scores=f"{WORK}/scores/{{run}}/{{detector}}.parquet",
    params:
        spec=keyed(plan.detectors, "detector"),
        code=code_of("detectors", "records.py"),
    log:
        f"{LOGS}/score_detector/{{run}}/{{detector}}.log",
    benchmark:
        f"{BENCHMARKS}/score_detector/{{run}}/{{detector}}.tsv"
    conda:
        CORE_ENV
    localrule: True
    script:
        "../scripts/score_detector.py"
