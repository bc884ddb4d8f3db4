DOCTOR = f"{WORK}/doctor/{study.name}"


rule check_models:
    """For `secondguess doctor`, which writes the input: each model's architecture and packages."""
    input:
        models=f"{DOCTOR}/models.json",
    output:
        findings=f"{DOCTOR}/check_models.json",
    log:
        f"{LOGS}/doctor/{study.name}/check_models.log",
    conda:
        MODEL_ENV
    localrule: True
    script:
        "../scripts/check_models.py"


rule check_node:
    """Likewise: the driver and the card that the study's largest model gets."""
    input:
        models=f"{DOCTOR}/models.json",
    output:
        findings=f"{DOCTOR}/check_node.json",
    log:
        f"{LOGS}/doctor/{study.name}/check_node.log",
    conda:
        MODEL_ENV
    resources:
        **resources_of(largest_model),
    script:
        "../scripts/check_node.py"
