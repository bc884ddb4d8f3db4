rule compare_answers:
    """The NLI or the similarity model, for a batch of signals and shards."""
    input:
        unpack(batch_inputs),
    output:
        receipt=RECEIPT,
    params:
        batch=batch_spec,
    wildcard_constraints:
        role="nli|similarity",
    log:
        f"{LOGS}/batches/{{role}}/{{batch}}.log",
    benchmark:
        f"{BENCHMARKS}/batches/{{role}}/{{batch}}.tsv"
    conda:
        MODEL_ENV
    threads: model_threads
    resources:
        **model_resources(RECEIPT),
    script:
        "../scripts/compute_signal.py"


use rule compare_answers as embed_answers with:
    wildcard_constraints:
        role="embedding",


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
        shard=lambda w: ancient(tagged_shard(w).answers),
        tagger=ancient(rules.find_tagger.output.record),
    output:
        shard=SIGNAL_SHARD,
    params:
        shard=lambda w, threads: tagged_shard(w).model_dump_json(),
    wildcard_constraints:
        signal="keywords_[0-9a-f]+",
    log:
        f"{LOGS}/signals/{{signal}}/{{selection}}/{{rows}}.log",
    benchmark:
        f"{BENCHMARKS}/signals/{{signal}}/{{selection}}/{{rows}}.tsv"
    conda:
        TAGGER_ENV
    localrule: True
    script:
        "../scripts/tag_answers.py"
