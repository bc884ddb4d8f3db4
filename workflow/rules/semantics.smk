rule compare_answers:
    """One kind of NLI or similarity pair, for one shard."""
    input:
        shard=generation_shard,
        model=lambda w: ancient(plan.record_of(plan.signals[w.signal].helper)),
        generator=lambda w: ancient(plan.record_of(plan.signals[w.signal].generator)),
    output:
        shard=f"{WORK}/signals/{{signal}}/{{selection}}/{{rows}}.parquet",
    params:
        spec=keyed(plan.signals, "signal"),
    wildcard_constraints:
        signal=r"(?!embeddings_)\w+",
    log:
        f"{LOGS}/signals/{{signal}}/{{selection}}/{{rows}}.log",
    benchmark:
        f"{BENCHMARKS}/signals/{{signal}}/{{selection}}/{{rows}}.tsv"
    conda:
        MODEL_ENV
    threads: model_threads
    resources:
        **model_resources(
            lambda w: plan.signals[w.signal].helper,
            questions_in_shard,
            # At worst one pair of 60 tokens for each token of the tree.
            lambda w: 60 * tokens_in_tree(study.sampling),
        ),
    script:
        "../scripts/compute_signal.py"


use rule compare_answers as embed_answers with:
    wildcard_constraints:
        signal=r"embeddings_\w+",
