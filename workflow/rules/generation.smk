rule sample_answers:
    input:
        questions=ancient(rules.slice_questions.output.questions),
        model=lambda w: ancient(plan.record_of(plan.generations[w.generation].model)),
    output:
        shard=GENERATION_SHARD,
    params:
        spec=keyed(plan.generations, "generation"),
        checks=prompt_checks,
    wildcard_constraints:
        generation=generations_by("local"),
    log:
        f"{LOGS}/generation/{{generation}}/{{selection}}/{{rows}}.log",
    benchmark:
        f"{BENCHMARKS}/generation/{{generation}}/{{selection}}/{{rows}}.tsv"
    conda:
        MODEL_ENV
    threads: model_threads
    resources:
        **model_resources(GENERATION_SHARD),
    script:
        "../scripts/sample_answers.py"


rule request_answers:
    """From an endpoint or a file. It runs where Snakemake does, since nodes may have no network."""
    input:
        questions=ancient(rules.slice_questions.output.questions),
        model=lambda w: ancient(plan.record_of(plan.generations[w.generation].model)),
    output:
        shard=GENERATION_SHARD,
    params:
        spec=keyed(plan.generations, "generation"),
        checks=untracked([]),
    wildcard_constraints:
        generation=generations_by("endpoint", "file"),
    log:
        f"{LOGS}/generation/{{generation}}/{{selection}}/{{rows}}.log",
    benchmark:
        f"{BENCHMARKS}/generation/{{generation}}/{{selection}}/{{rows}}.tsv"
    conda:
        CORE_ENV
    localrule: True
    retries: 0  # the client has its own
    resources:
        endpoint=1,
    script:
        "../scripts/sample_answers.py"
