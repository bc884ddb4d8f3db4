rule inspect_answers:
    """One further pass of the answering model, for one shard."""
    input:
        shard=generation_shard,
        claims=claims_shard,
        model=lambda w: ancient(plan.record_of(plan.signals[w.signal].generator)),
    output:
        shard=SIGNAL_SHARD,
    params:
        spec=keyed(plan.signals, "signal"),
    wildcard_constraints:
        signal=signals_by("generator"),
    log:
        f"{LOGS}/signals/{{signal}}/{{selection}}/{{rows}}.log",
    benchmark:
        f"{BENCHMARKS}/signals/{{signal}}/{{selection}}/{{rows}}.tsv"
    conda:
        MODEL_ENV
    threads: model_threads
    resources:
        **model_resources(
            lambda w: plan.signals[w.signal].generator,
            questions_in_shard,
            lambda w: tokens_in_tree(generation_of(w)),
        ),
    script:
        "../scripts/inspect_answers.py"
