rule inspect_answers:
    """Further passes of the answering model, for a batch of signals and shards."""
    input:
        unpack(batch_inputs),
    output:
        receipt=RECEIPT,
    params:
        batch=batch_spec,
    wildcard_constraints:
        role="generator",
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
        "../scripts/inspect_answers.py"
