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
        f"{LOGS}/scores/{{run}}/{{detector}}.log",
    benchmark:
        f"{BENCHMARKS}/scores/{{run}}/{{detector}}.tsv"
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
