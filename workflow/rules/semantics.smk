rule compare_answers:
    """One kind of NLI or similarity pair, for one shard."""
    input:
        shard=generation_shard,
        claims=claims_shard,
        model=lambda w: ancient(plan.record_of(plan.signals[w.signal].helper)),
        generator=lambda w: ancient(plan.record_of(plan.signals[w.signal].generator)),
    output:
        shard=SIGNAL_SHARD,
    params:
        spec=keyed(plan.signals, "signal"),
    wildcard_constraints:
        signal=signals_by("nli", "similarity"),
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
            lambda w: 60 * tokens_in_tree(generation_of(w)),
        ),
    script:
        "../scripts/compute_signal.py"


use rule compare_answers as embed_answers with:
    wildcard_constraints:
        signal=signals_by("embedding"),


rule find_tagger:
    """Stop at the start, and not after the sampling, if `focus` has no tagger."""
    output:
        record=f"{WORK}/taggers/{{signal}}.json",
    params:
        spec=keyed(plan.signals, "signal"),
    log:
        f"{LOGS}/taggers/{{signal}}.log",
    benchmark:
        f"{BENCHMARKS}/taggers/{{signal}}.tsv"
    conda:
        TAGGER_ENV
    localrule: True
    priority: 100
    script:
        "../scripts/find_tagger.py"


rule tag_answers:
    input:
        shard=generation_shard,
        tagger=ancient(rules.find_tagger.output.record),
    output:
        shard=SIGNAL_SHARD,
    params:
        spec=keyed(plan.signals, "signal"),
    wildcard_constraints:
        signal=signals_by("tagger"),
    log:
        f"{LOGS}/signals/{{signal}}/{{selection}}/{{rows}}.log",
    benchmark:
        f"{BENCHMARKS}/signals/{{signal}}/{{selection}}/{{rows}}.tsv"
    conda:
        TAGGER_ENV
    localrule: True
    script:
        "../scripts/tag_answers.py"
