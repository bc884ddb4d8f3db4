rule sample_answers:
    input:
        questions=ancient(rules.slice_questions.output.questions),
        model=lambda w: ancient(plan.record_of(plan.generations[w.generation].model)),
    output:
        shard=f"{WORK}/generation/{{generation}}/{{selection}}/{{rows}}.parquet",
    params:
        spec=keyed(plan.generations, "generation"),
        checks=untracked(PROMPT_CHECKS),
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
        **model_resources(
            lambda w: plan.generations[w.generation].model,
            questions_in_shard,
            lambda w: tokens_in_tree(plan.generations[w.generation]),
        ),
    script:
        "../scripts/sample_answers.py"


rule request_answers:
    """From an endpoint or a file. It runs where Snakemake does, since nodes may have no network."""
    input:
        questions=ancient(rules.slice_questions.output.questions),
        model=lambda w: ancient(plan.record_of(plan.generations[w.generation].model)),
    output:
        shard=f"{WORK}/generation/{{generation}}/{{selection}}/{{rows}}.parquet",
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
